package io.nvmf4j.initiator.internal.fake;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.device.DeviceBuffer;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.initiator.internal.device.RemoteQueue;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;

/** Two fake targets on one disk. After each test, everything that the host took must have been given back. */
public abstract class OnFakeMachine {
    public static final int BLOCK = FakeTarget.BLOCK;
    public static final URI FIRST = URI.create("nvme+rdma://first/nqn.a");
    public static final URI SECOND = URI.create("nvme+rdma://second");

    public final FakeMachine machine = new FakeMachine();
    public final byte[] disk = new byte[1 << 20];
    public final FakeTarget target = new FakeTarget(disk);
    public final FakeTarget second = new FakeTarget(disk);
    public final Options.Builder options = Options.builder().hostNqn("nqn.host");
    public boolean fencing = true;
    public RemoteDevice device;

    public CompletableFuture<RemoteDevice> opening() {
        machine.targets.putAll(Map.of("first", target, "second", second));
        return machine.host(fencing).openAsync(FIRST, options.build());
    }

    public void open() {
        device = machine.result(opening());
    }

    public DeviceBuffer buffer(int lengthBytes, int value) {
        DeviceBuffer buffer = machine.result(device.allocateAsync(lengthBytes));
        buffer.segment().fill((byte) value);
        return buffer;
    }

    public CompletableFuture<Void> write(int value) {
        return device.writeAsync(0, buffer(BLOCK, value));
    }

    public CompletableFuture<Void> read() {
        return device.readAsync(0, buffer(BLOCK, 0));
    }

    public State state() {
        return device.paths().getFirst().state();
    }

    /** Polls until an operation ends. */
    public int statusOf(RemoteQueue queue) {
        List<Integer> statuses = new ArrayList<>();
        while (queue.poll((_, status) -> statuses.add(status)) == 0) {
            assertThat(machine.now()).isLessThan(Duration.ofHours(1));
            machine.run(Duration.ofMillis(10));
        }
        return statuses.getFirst();
    }

    /** How long it takes from now until the future is done. */
    public Duration timeOf(CompletableFuture<?> future) {
        Duration start = machine.now();
        machine.until(future::isDone);
        return machine.now().minus(start);
    }

    @AfterEach
    void leavesNothingBehind() {
        if (device != null) {
            machine.until(device.closeAsync()::isDone);
        }
        machine.until(machine.running::isEmpty);
        assertThat(machine.openReactors).isZero();
        assertThat(machine.lockedMemory.availableBytes())
                .isEqualTo(new LockedMemory(machine.lockedMemory.limitBytes()).availableBytes());
        for (FakeTarget each : List.of(target, second)) {
            assertThat(each.violations).isEmpty();
            assertThat(each.sessions)
                    .allMatch(
                            session -> session.closed && session.queues.stream().allMatch(queue -> queue.destroyed));
        }
    }
}
