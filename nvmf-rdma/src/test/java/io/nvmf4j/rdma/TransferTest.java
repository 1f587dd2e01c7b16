package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimId;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** Commands and their data on a working connection. */
class TransferTest {
    private Rig rig;

    @AfterEach
    void nothingLeaks() {
        if (rig != null) {
            rig.closeAndCheck();
        }
    }

    @Property(tries = 80, seed = "4420")
    void everyCommandIsAnsweredWithItsDataInAnyOrderOfEvents(
            @ForAll long seed, @ForAll boolean inline, @ForAll @IntRange(min = 2, max = 32) int entries)
            throws IOException {
        Rig random = Rig.draw(seed);
        List.of(random.hostDevice, random.targetDevice).forEach(device -> device.inlineBytes(inline ? 64 : 0));
        HostSession session = random.session();
        List<TestHost> hosts =
                List.of(random.connect(session, 0, 8), random.connect(session, 1, entries), random.connect(entries));
        hosts.forEach(host -> host.load(150));
        random.platform.settle();
        assertThat(hosts)
                .allSatisfy(host -> assertThat(host.statuses).hasSize(150).containsOnly(Status.SUCCESS));
        assertThat(random.targets).allMatch(target -> target.lent == 0 && target.reason == null);
        random.closeAndCheck();
    }

    @ParameterizedTest(name = "{0}")
    @FieldSource(OnEveryDevice.WITH_IN_CAPSULE_DATA)
    void onlySmallWritesOnIoQueuesGoInTheCapsule(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        HostSession session = rig.session();
        rig.connect(session, 0, 8).submit(0, Opcode.WRITE, 512);
        assertThat(List.of(rig.target().inCapsule, rig.target().fetched)).containsExactly(0, 1);
        TestHost io = rig.connect(session, 1, 8);
        io.submit(0, Opcode.WRITE, 4096);
        assertThat(List.of(rig.target().inCapsule, rig.target().fetched)).containsExactly(1, 0);
        io.submit(0, Opcode.WRITE, 4097);
        io.submit(0, Opcode.FABRICS, 1024);
        assertThat(List.of(rig.target().inCapsule, rig.target().fetched)).containsExactly(1, 2);
    }

    @OnEveryDevice
    void aBatchIsOnePostAndOneCompletionAtEachEnd(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        TestHost host = rig.connect(32);
        rig.platform.pause(rig.targetReactor, true);
        rig.on(
                rig.hostReactor,
                () -> IntStream.range(0, 31).forEach(i -> host.send(host.queue.slot(i), Opcode.READ, 4096)));
        rig.platform.pause(rig.hostReactor, true);
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();
        rig.platform.pause(rig.hostReactor, false);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(31);
        assertThat(rig.target().lent).isZero();
        assertThat(rig.hostPair().counts()).isEqualTo(new SimQueuePair.Counts(1, 2, 1));
        if (device.iwarp()) { // The data passes through the queue's own memory, which starts small.
            assertThat(rig.targetPair().counts().sendCalls()).isLessThan(8);
        } else {
            int receiveCalls = rig.targetPair().shared == null ? 2 : 0;
            assertThat(rig.targetPair().counts()).isEqualTo(new SimQueuePair.Counts(1, receiveCalls, 1));
        }
    }

    @OnEveryDevice
    void anIdleTurnWithHundredsOfQueuesIsAFewPolls(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        HostSession session = rig.session();
        IntStream.range(0, 200).forEach(i -> rig.connect(session, i, 32));
        long before = rig.targetDevice.polls();
        rig.targetReactor.turn();
        assertThat(rig.targetDevice.polls() - before).isBetween(1L, 6L);
    }

    @OnEveryDevice
    void aCommandThatOvertakesTheLastResponsesCompletionWaitsForASlot(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        TestHost host = rig.connect(2);
        rig.targetPair().holdCompletions(true);
        IntStream.range(0, 3).forEach(_ -> host.submit(0, Opcode.READ, 512));
        assertThat(host.statuses).hasSize(2);
        assertThat(rig.target().lent).isEqualTo(2);
        rig.targetPair().holdCompletions(false);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(3);
        assertThat(rig.target().lent).isZero();
    }

    @OnEveryDevice
    void aHostThatNeverAcknowledgesCannotOverrunTheSendQueue(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        TestHost host = rig.connect(4);
        rig.targetPair().holdCompletions(true);
        host.load(100);
        rig.platform.settle();
        assertThat(host.statuses.size()).isBetween(1, 12);
        rig.targetPair().holdCompletions(false);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(100);
    }

    @OnEveryDevice
    void aResponseThatOvertakesItsSendsCompletionWaitsForIt(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        TestHost host = rig.connect(4);
        rig.hostPair().holdCompletions(true);
        host.submit(0, Opcode.WRITE, 4096);
        assertThat(rig.target().inCapsule + rig.target().fetched).isOne();
        assertThat(host.statuses).isEmpty();
        rig.hostPair().holdCompletions(false);
        rig.platform.settle();
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
    }

    @Test
    void aLaterSendsCompletionDoesNotEndAFetch() throws IOException {
        rig = new Rig(DeviceProfile.SIW);
        TestHost host = rig.connect(4);
        rig.targetPair().holdReads(true);
        host.submit(0, Opcode.WRITE, 8192);
        host.submit(1, Opcode.READ, 512);
        assertThat(host.statuses).hasSize(1);
        assertThat(rig.target().fetched).isZero();
        rig.targetPair().holdReads(false);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(2);
    }

    @OnEveryDevice
    void aCommandBeforeTheEstablishedEventIsServedAndEstablishesTheConnection(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        TestHost host = rig.dial(rig.session(), 1, 4);
        while (rig.targets.isEmpty()) {
            assertThat(rig.platform.step()).isTrue();
        }
        SimId accepted = rig.targetDevice.ids().getLast();
        accepted.holdEvents(true);
        rig.platform.settle();
        assertThat(accepted.isEstablished()).isFalse();
        host.submit(0, Opcode.FLUSH, 0);
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
        assertThat(accepted.isEstablished()).isTrue();
    }

    @Test
    void aSmallDeviceStillWorksAtFullDepth() throws IOException {
        rig = new Rig(
                DeviceProfile.MILD_ROCE.withQueueSizes(16, 32).withSges(2, 2).withReadDepths(1, 1), 7);
        TestHost host = rig.connect(16);
        host.load(200);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(200);
        assertThat(rig.failureOf(rig.session(), 17))
                .contains("host0 takes queues of at most 16 entries", "--queue-size");
    }

    @OnEveryDevice
    void onlyTheHostsDataIsOpenToThePeerAndIwarpsReadSinks(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        TestHost one = rig.connect(4);
        TestHost other = rig.connect(4);
        int remote = ProtectionDomain.REMOTE_READ | ProtectionDomain.REMOTE_WRITE;
        var opened = rig.hostDevice.registrations().stream()
                .filter(keys -> (keys.access & remote) != 0)
                .toList();
        assertThat(opened).map(keys -> keys.region).containsExactly(one.buffers, other.buffers);
        assertThat(opened).map(keys -> keys.domain).doesNotHaveDuplicates();
        var sinks = rig.targetDevice.registrations().stream()
                .filter(keys -> (keys.access & remote) != 0)
                .toList();
        assertThat(sinks)
                .hasSize(device.iwarp() ? 2 : 0)
                .allMatch(keys -> (keys.access & ProtectionDomain.REMOTE_READ) == 0);
        assertThat(sinks).map(keys -> keys.domain).doesNotHaveDuplicates();
        assertThat(rig.targetDevice.registrations())
                .filteredOn(keys -> keys.region == rig.pool)
                .hasSize(device.iwarp() ? 0 : 1);
    }

    @OnEveryDevice
    void anUnregisteredRegionAndABusySlotAreRefused(DeviceProfile device) throws IOException {
        rig = new Rig(device);
        TestHost host = rig.connect(4);
        rig.on(rig.hostReactor, () -> {
            host.send(host.queue.slot(0), Opcode.READ, 512);
            assertThatThrownBy(() -> host.queue.send(host.queue.slot(0))).isInstanceOf(IllegalStateException.class);
        });
        assertThat(rig.call(() -> host.session.unregister(host.buffers))).isCompleted();
        rig.on(
                rig.hostReactor,
                () -> assertThatThrownBy(() -> host.send(host.queue.slot(0), Opcode.READ, 512))
                        .hasMessageContaining("not registered"));
        host.submit(0, Opcode.FLUSH, 0);
        assertThat(host.statuses).containsExactly(Status.SUCCESS, Status.SUCCESS);
    }
}
