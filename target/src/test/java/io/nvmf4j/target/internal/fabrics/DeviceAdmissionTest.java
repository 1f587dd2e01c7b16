package io.nvmf4j.target.internal.fabrics;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.TransportDevice;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.testing.FakeCosts;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.OnBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Each RDMA device has a budget of its own, and gives its controllers their sizes. */
class DeviceAdmissionTest extends OnBench {
    private static final TransportDevice LARGE = FakeCosts.device("large0", 1 << 17);
    private static final TransportDevice ONE_SGE =
            new TransportDevice("erdma0", -1, new FakeCosts(128, 8192, 100, false));

    private int hosts;

    private FakeHost newHost() {
        FakeHost host = host();
        host.address = "127.0." + ++hosts / 250 + "." + (2 + hosts % 250);
        host.hostNqn = FakeHost.NQN + hosts;
        return host;
    }

    private static int grant(FakeHost host, int wanted) {
        return Admin.decodeQueueCount((int) host.setFeature(Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(wanted))
                .result());
    }

    private String lastRefusal() {
        return bench.status().listeners().getFirst().lastRefusal().orElseThrow();
    }

    private Acceptor.Request request(int queueId) {
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 1);
        return new Acceptor.Request(address, address, queueId, 32, bench.device);
    }

    @Test
    void listenersShareADevicesBudgetAndAnotherDeviceHasItsOwn() throws IOException {
        bench.serve(disk);
        bench.device = FakeCosts.device("small0", 40);

        assertThat(IntStream.range(0, 100)
                        .filter(i -> FakeQueue.open(bench, newHost().address, 1 + i % 2, 0, 32) != null))
                .hasSize(16);
        assertThat(lastRefusal()).contains("all 32 queues are taken: small0 allows no more");
        bench.device = LARGE;
        assertThat(grant(newHost().enable(), 64)).isEqualTo(64);
    }

    @Test
    void theStatusShowsEachBudgetAndTheFirstShortGrantIsLogged() throws IOException {
        bench.serve(disk);
        List<String> lines = new ArrayList<>();
        Logger backing = Logger.getLogger(TargetListener.class.getPackageName());
        backing.setFilter(line -> line.getMessage().contains("fewer I/O queues") && lines.add(line.getMessage()));
        try {
            bench.device = LARGE;
            assertThat(grant(newHost().enable(), 64)).isEqualTo(64);
            assertThat(lines).isEmpty();
            bench.device = FakeCosts.device("small0", 40);
            int granted = grant(newHost().enable(), 64) + grant(newHost().enable(), 64);

            assertThat(bench.status().queueBudgets())
                    .extracting(budget -> budget.device().orElseThrow() + " " + budget.taken())
                    .containsExactly("large0 65", "small0 " + (2 + granted));
            assertThat(bench.status().queueBudgets().getLast().limit()).isEqualTo(32);
        } finally {
            backing.setFilter(null);
        }
        assertThat(lines)
                .singleElement()
                .asString()
                .contains(" of 64)", "of 32 queues are taken", "small0 allows no more");
    }

    @Test
    void aControllerHasTheSizesOfItsDevice() throws IOException {
        bench.serve(disk);
        bench.device = ONE_SGE;
        FakeHost small = newHost().ready();
        MemorySegment page = small.identify(Admin.CNS_CONTROLLER, 0).page();

        assertThat(IdentifyController.IOCCSZ.get(page)).isEqualTo(4);
        assertThat(IdentifyController.SGLS.has(page, IdentifyController.SGLS_IN_CAPSULE))
                .isFalse();
        assertThat(small.admin
                                .send(Fabrics.propertyGet(new Command(), Property.CAP))
                                .result()
                        & 0xFFFF)
                .isEqualTo(99);
        assertThat(List.of(small.admin, small.io)).allMatch(queue -> queue.inCapsuleBytes() == 0);
        bench.device = LARGE;
        assertThat(IdentifyController.IOCCSZ.get(
                        newHost().enable().identify(Admin.CNS_CONTROLLER, 0).page()))
                .isEqualTo(260);
    }

    @Test
    void anIoQueueIsRefusedOnADeviceThatCannotTakeItsControllersSizes() throws IOException {
        bench.serve(disk);
        bench.device = LARGE;
        FakeHost host = newHost().enable();
        bench.device = ONE_SGE;

        assertThat(Status.code(host.connectIo(1).status())).isEqualTo(Status.CONNECT_INVALID_PARAMETERS);
        assertThat(lastRefusal()).contains("4096 bytes in a capsule, which a queue on erdma0 cannot");
        assertThat(host.connect(FakeQueue.open(bench, 1, 1, 128), 1, 128).status())
                .isNotZero();
        assertThat(lastRefusal()).contains("128 entries, not 2 to 100 on erdma0");
    }

    @Test
    void anIoQueueFromAnotherDeviceTakesNoRoomThatWasGranted() throws IOException {
        bench.serve(disk);
        bench.device = LARGE;
        FakeHost visitor = newHost().enable();
        grant(visitor, 8);
        bench.device = FakeCosts.device("small0", 12);
        FakeHost resident = newHost().enable();

        assertThat(IntStream.rangeClosed(1, 3)
                        .map(id -> Status.code(visitor.connectIo(id).status())))
                .containsExactly(Status.SUCCESS, Status.SUCCESS, Status.CONNECT_CONTROLLER_BUSY);
        assertThat(resident.connectIo(1).status()).isZero();
    }

    @Test
    void aHostThatMetAFullDeviceIsGrantedLessUntilTheBudgetRecovers() throws IOException {
        bench.serve(disk);
        bench.device = LARGE;
        FakeHost first = newHost().enable();
        assertThat(grant(first, 64)).isEqualTo(64);
        IntStream.rangeClosed(1, 19).forEach(id -> first.connectIo(id).result());
        Acceptor.Request request = request(20);
        Acceptor.Admitted admitted = (Acceptor.Admitted) bench.acceptors.get(1).admit(request);
        bench.acceptors.get(1).onDeviceFull(request);
        admitted.owner().execute(() -> admitted.handler().onOpenFailed("no queue pair"));
        bench.settle();
        first.admin.drop(false);

        assertThat(grant(newHost().enable(), 64)).isBetween(2, 19);
        bench.elapse(Duration.ofMinutes(3));
        assertThat(grant(newHost().enable(), 64)).isEqualTo(64);
    }

    @Test
    void idleConnectionsOnAnotherDeviceAreEvictedIfTheyHoldWhatIsShort() throws IOException {
        bench.maxQueues = 32;
        bench.serve(disk);
        bench.device = ONE_SGE;
        while (FakeQueue.open(bench, newHost().address, 1, 0, 32) != null) {}
        bench.elapse(Duration.ofSeconds(6));
        bench.device = LARGE;

        assertThat(newHost().ready().flush().status()).isZero();
    }

    @Test
    void aThousandHostsThatAskForManyQueuesGetInOnASmallMachine() throws IOException {
        bench.memory = new MemoryLimits(1L << 30, 4L << 30);
        bench.serve(disk);
        bench.device = FakeCosts.device("irdma0", 4092);
        List<Integer> granted = new ArrayList<>();
        for (int i = 0; i < 1000; i++) {
            FakeHost host = newHost().enable();
            granted.add(grant(host, 64));
            IntStream.rangeClosed(1, granted.getLast())
                    .forEach(id -> host.connectIo(id).result());
        }

        assertThat(granted).startsWith(64, 64, 64, 64).endsWith(1);
    }
}
