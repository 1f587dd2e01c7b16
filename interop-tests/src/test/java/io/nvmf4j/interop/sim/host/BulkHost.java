package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.interop.sim.storage.BulkBackend;
import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.world.HostAdapter;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.SimThread;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.rdma.sim.SimQueuePair;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * A host process with a polled queue on a large disk. It can keep the queue full, and transfer the data slowly or not
 * at all while it goes on sending Keep Alive.
 */
public final class BulkHost {
    public static final int SMALL_BYTES = 4096;

    public enum Pace {
        STOPPED,
        TRICKLING,
        /** It is as fast as its disk, which hangs. */
        FULL
    }

    private final World world;
    private final String name;
    private final String nqn;
    private final Endpoint path;
    private final HostAdapter adapter;
    private final SimProcess process;
    private final Options options;
    private final Topology topology;
    private final boolean writes;
    private RemoteDevice device;
    private IoBuffer buffer;
    private IoQueue queue;
    private SimThread poller;
    private List<SimQueuePair> queuePairs;
    private int transferBytes;
    private int lengthBytes;
    private long[] offsets;
    private CompletableFuture<Boolean> ended = new CompletableFuture<>();
    private boolean working;
    private boolean holding;
    private boolean killed;

    public BulkHost(HostEnvironment env, int number, Endpoint path, String nqn, boolean writes) {
        this.world = env.world;
        this.topology = env.topology;
        this.name = "host " + number + ", on a large disk";
        this.nqn = nqn;
        this.path = path;
        this.writes = writes;
        this.adapter = topology.attach(number);
        this.process = new SimProcess(
                world, name, LockedMemory.UNLIMITED, adapter.transports().toArray(Transport[]::new));
        this.options = Options.builder()
                .hostNqn(env.configuration.addHost(number, false))
                .hostId(new UUID(1, number))
                .ioQueues(1)
                .queueSize(2)
                .build();
    }

    /** Its transfers are as large as the target allows, up to this. */
    public void open(int depth, int mostBytes) {
        InitiatorRuntime host =
                new InitiatorRuntime(process, new InitiatorRuntime.Tuning(true, false, 1, process.blocking()));
        device = result(host.openAsync(new NvmeUri(path, nqn, Configuration.BULK_NSID).toUri(), options));
        transferBytes = Math.min(mostBytes, device.geometry().maxTransferBytes());
        buffer = result(device.allocateAsync((long) depth * transferBytes));
        List<SimQueuePair> others = topology.queuePairs(path);
        queue = result(device.openQueueAsync(depth));
        queuePairs = topology.queuePairs(path).stream()
                .filter(each -> !others.contains(each))
                .toList();
        poller = process.newestPollingThread();
        poller.drive(() -> !killed && queue.pending() > 0, () -> queue.poll(this::onPolled));
        offsets = new long[depth];
    }

    public void start(Pace pace) {
        world.note(name + ", " + (writes ? "writes " : "reads ") + offsets.length + " times " + transferBytes
                + " bytes: " + pace);
        working = true;
        lengthBytes = transferBytes;
        IntStream.range(0, offsets.length).forEach(this::submit);
        queue.poll(this::onPolled);
        poller.wake();
        hold(pace != Pace.FULL);
        if (pace == Pace.TRICKLING) {
            trickle(world.randomNanos(5 * MILLISECOND, 100 * MILLISECOND));
        }
    }

    /** Makes one small transfer at full speed. The future says whether it succeeded. */
    public CompletableFuture<Boolean> transferOnce() {
        ended = new CompletableFuture<>();
        lengthBytes = SMALL_BYTES;
        submit(0);
        poller.wake();
        return ended;
    }

    /**
     * Finishes the transfers at full speed if they are small, and otherwise kills the process. Completes once it is
     * gone.
     */
    public CompletableFuture<Void> stop() {
        working = false;
        hold(false);
        boolean finishes = (long) offsets.length * transferBytes <= 256 << 10;
        CompletableFuture<Void> gone = new CompletableFuture<>();
        world.when(() -> !finishes || queue.pending() == 0, () -> {
            world.counts.count(finishes ? "large disk: a host finished" : "large disk: a host was killed");
            killed = true;
            adapter.cutOff();
            Devices.abandon(device);
            world.when(process::hasEnded, () -> {
                process.exit();
                gone.complete(null);
            });
        });
        return gone;
    }

    private void trickle(long pauseNanos) {
        world.after(pauseNanos, () -> {
            hold(false);
            world.after(40 * MICROSECOND, () -> {
                if (working) {
                    hold(true);
                    trickle(pauseNanos);
                }
            });
        });
    }

    /** Pauses the host's thread. RDMA moves data without that thread, so the queue pairs are held too. */
    private void hold(boolean on) {
        if (holding != on) {
            holding = on;
            poller.pauses += on ? 1 : -1;
            queuePairs.forEach(each -> each.holdTransfers(on));
        }
    }

    private void submit(int index) {
        offsets[index] = world.random.nextLong(BulkBackend.SIZE_BYTES / transferBytes) * transferBytes;
        long at = (long) index * transferBytes;
        if (writes) {
            BulkBackend.stamp(buffer.segment().asSlice(at, lengthBytes), offsets[index]);
        }
        boolean taken = writes
                ? queue.tryWrite(offsets[index], buffer, at, lengthBytes, index)
                : queue.tryRead(offsets[index], buffer, at, lengthBytes, index);
        if (!taken) {
            world.fail("the queue of " + name + ", refused a call although it had room");
        }
    }

    private void onPolled(long tag, int status) {
        int index = (int) tag;
        ended.complete(IoStatus.isOk(status));
        if (IoStatus.isOk(status)) {
            world.counts.count("large disk: transfer succeeded");
            if (!BulkBackend.isStamped(buffer.segment().asSlice(tag * transferBytes, lengthBytes), offsets[index])) {
                world.fail("misplaced data: " + name + ", read other data at " + offsets[index]);
            }
            if (working) {
                submit(index);
            }
        }
    }

    private <T> T result(CompletableFuture<T> step) {
        return world.finish(name + ", to open its device", step).join();
    }
}
