package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.rdma.sim.Behaviour;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimQueuePair;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.time.Duration;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

/** Every way in which a connection ends. */
class TeardownTest {
    private static final Duration A_WHILE = Duration.ofSeconds(1);

    enum Cause {
        HOST_DISCONNECTS,
        TARGET_DISCONNECTS,
        SESSION_CLOSES,
        LINK_CUT,
        BLACK_HOLE,
        POST_FAILS,
        HOST_DEVICE_REMOVED,
        TARGET_DEVICE_REMOVED
    }

    @Property(tries = 300, seed = "4420")
    void underLoadNothingLeaksAndNothingIsTouchedAfterTheDrain(
            @ForAll long seed, @ForAll Cause cause, @ForAll @IntRange(max = 400) int steps) throws IOException {
        Rig rig = Rig.draw(seed);
        TestHost host = rig.connect(8);
        TestTarget target = rig.target();
        host.load(10_000);
        IntStream.range(0, steps).forEach(_ -> rig.platform.step());
        switch (cause) {
            case HOST_DISCONNECTS -> rig.hostReactor.execute(host.queue::disconnect);
            case TARGET_DISCONNECTS -> rig.targetReactor.execute(target.queue::disconnect);
            case SESSION_CLOSES ->
                rig.control.execute(() -> assertThat(host.session.close()).isNotDone());
            case LINK_CUT -> rig.hostDevice.cutLinks();
            case POST_FAILS -> rig.targetDevice.failCalls("ibv_post_send", Errno.ENOMEM, 1);
            case HOST_DEVICE_REMOVED -> rig.hostDevice.remove();
            case TARGET_DEVICE_REMOVED -> rig.targetDevice.remove();
            case BLACK_HOLE -> {
                rig.hostDevice.blackHole(true);
                rig.hostReactor.execute(host.queue::disconnect);
                rig.targetReactor.execute(target.queue::disconnect);
            }
        }
        while (!host.drained && !target.drained && rig.platform.step()) {
            assertThat(host.statuses.size()).isLessThan(10_000);
        }
        MemorySegment returned =
                host.drained ? host.buffers.segment() : target.drained ? rig.pool.segment() : MemorySegment.NULL;
        MemorySegment before = MemorySegment.ofArray(returned.toArray(Wire.U8));
        rig.platform.pass(A_WHILE);
        assertThat(returned.mismatch(before)).isEqualTo(-1);
        assertThat(host.drained || target.drained).isTrue();
        rig.closeAndCheck();
    }

    @Property(tries = 200, seed = "4420")
    void aSessionCanCloseAtAnyPointOfAConnect(@ForAll long seed, @ForAll @IntRange(max = 80) int steps)
            throws IOException {
        Rig rig = Rig.draw(seed);
        TestHost host = rig.dial(rig.session(), 1, 4);
        IntStream.range(0, steps).forEach(_ -> rig.platform.step());
        assertThat(rig.call(host.session::close)).isCompleted();
        assertThat(host.connected).isDone();
        assertThat(host.queue == null).isEqualTo(host.connected.isCompletedExceptionally());
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void anOrdinaryEndDrainsWithoutWaitingForAnyTimer(DeviceProfile device) throws IOException {
        Rig rig = new Rig(thatAlwaysFlushes(device));
        TestHost host = rig.connect(4);
        host.submit(0, Opcode.READ, 512);
        rig.on(rig.hostReactor, host.queue::disconnect);
        assertThat(host.drained).isTrue();
        assertThat(host.reason).isNull();
        assertThat(rig.target().destroyed).isCompleted();
        assertThat(rig.target().reason).contains("closed");
        assertThat(rig.target().broken).isFalse();
        rig.closeAndCheck();
    }

    @Property(tries = 40, seed = "4420")
    void aResponseQueuedBeforeADisconnectArrives(@ForAll long seed) throws IOException {
        Rig rig = Rig.draw(seed);
        TestHost host = rig.connect(4);
        rig.target().afterResponse = rig.target().queue::disconnect;
        rig.platform.pause(rig.targetReactor, true); // The host's own Send completes first, as on a wire.
        host.submit(0, Opcode.FLUSH, 0);
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
        assertThat(host.reason).isNotNull();
        assertThat(rig.target().reason).isNull();
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void aDrainWaitsForAFetchThatCanStillLand(DeviceProfile device) throws IOException {
        Rig rig = new Rig(thatAlwaysFlushes(device));
        TestHost host = rig.connect(4);
        SimQueuePair pair = rig.targetPair();
        pair.holdTransfers(true);
        pair.holdFlush(true);
        rig.hostDevice.ids().getLast().holdEvents(true);
        host.submit(0, Opcode.WRITE, 8192);
        rig.on(rig.targetReactor, rig.target().queue::disconnect);
        rig.platform.pass(Duration.ofMillis(60));
        assertThat(pair.isFailed()).isTrue();
        assertThat(rig.target().drained).isFalse();
        pair.holdFlush(false);
        rig.platform.settle();
        // On iWARP it lands in the queue's own memory, and is not copied on.
        assertThat(rig.pool.segment().asSlice(0, 8192).mismatch(Rig.pattern(1, 8192)) == -1)
                .isEqualTo(!device.iwarp());
        assertThat(rig.target().drained).isTrue();
        assertThat(rig.target().fetched).isZero();
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void aQueuePairThatNeverFlushesIsDestroyedBeforeTheDrainIsReported(DeviceProfile device) throws IOException {
        Rig rig = new Rig(device);
        TestHost host = rig.connect(4);
        rig.hostPair().holdFlush(true);
        rig.on(rig.hostReactor, host.queue::disconnect);
        assertThat(host.drained).isFalse();
        rig.platform.pass(A_WHILE);
        assertThat(host.drained).isTrue();
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void aQueuePairThatCannotBeDestroyedKeepsItsMemory(DeviceProfile device) throws IOException {
        Rig rig = new Rig(device);
        rig.connect(4);
        rig.targetPair().holdFlush(true);
        var registrations = rig.targetDevice.registrations();
        rig.targetDevice.failCalls("ibv_destroy_qp", Errno.EBUSY, 1);
        rig.on(rig.targetReactor, rig.target().queue::disconnect);
        rig.platform.pass(Duration.ofMinutes(1));
        assertThat(rig.target().drained).isFalse();
        assertThat(rig.targetDevice.registrations()).isEqualTo(registrations).isNotEmpty();
    }

    @OnEveryDevice
    void aSessionClosesWithoutItsQueuesOwnerWhoThenSeesNoResponse(DeviceProfile device) throws IOException {
        Rig rig = new Rig(device);
        TestHost host = rig.connect(4);
        rig.platform.pause(rig.targetReactor, true);
        host.submit(0, Opcode.READ, 4096);
        rig.platform.pause(rig.hostReactor, true);
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();
        assertThat(rig.target().commands).isOne();

        assertThat(rig.call(host.session::close)).isCompleted();
        assertThat(rig.hostPair().isFailed()).isTrue();
        assertThat(rig.hostDevice.registrations()).noneMatch(keys -> keys.region == host.buffers);
        rig.platform.pause(rig.control, true);
        rig.platform.pause(rig.hostReactor, false);
        rig.platform.pass(A_WHILE);
        assertThat(host.statuses).isEmpty();
        assertThat(host.reason).isEqualTo("the session was closed");
        assertThat(rig.hostDevice.ids()).isEmpty();
        rig.platform.pause(rig.control, false);
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void closingFailsIfTheDeviceKeepsARegistration(DeviceProfile device) throws IOException {
        Rig rig = new Rig(device);
        TestHost host = rig.connect(4);
        rig.platform.pause(rig.hostReactor, true);
        rig.hostDevice.failCalls("ibv_dereg_mr", Errno.EBUSY, 1);
        assertThat(rig.call(host.session::close).exceptionNow()).hasMessageContaining("ibv_dereg_mr");
    }

    @OnEveryDevice
    void aRemovedDeviceIsReportedToItsListenerAndItsQueuesAlone(DeviceProfile device) throws IOException {
        Rig rig = new Rig(device);
        InetAddress otherAddress = InetAddress.ofLiteral("198.51.100.1");
        rig.targetMachine.addDevice("target1", device, otherAddress);
        rig.connect(4);
        rig.listen(InetAddress.ofLiteral("0.0.0.0"), 4421);
        rig.targetDevice.remove();
        rig.platform.pass(A_WHILE);
        assertThat(rig.notices).containsExactly("the RDMA device was removed");
        assertThat(rig.target().reason).isEqualTo("the RDMA device was removed");
        assertThat(rig.targetDevice.registrations()).isEmpty();
        rig.connect(rig.session(otherAddress, 4421, null, -1), 1, 4);
        rig.closeAndCheck();
    }

    /** Only a timer ends the drain if a flush does not come, or if no event says that shared receives have ended. */
    private static DeviceProfile thatAlwaysFlushes(DeviceProfile device) {
        DeviceProfile flushing = device.without(Behaviour.MAY_NEVER_FLUSH);
        return device.has(Behaviour.REPORTS_LAST_WQE) ? flushing : flushing.withSharedReceives(0, 0);
    }
}
