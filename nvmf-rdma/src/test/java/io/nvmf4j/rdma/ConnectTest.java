package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.rdma.sim.Behaviour;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimId;
import io.nvmf4j.rdma.verbs.CmEvent;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Listening and connecting, and what is said when they fail. */
@ParameterizedClass(name = "{0}")
@FieldSource(OnEveryDevice.PROFILES)
class ConnectTest {
    @Parameter
    DeviceProfile profile;

    private Rig rig;

    @BeforeEach
    void setUp() {
        rig = new Rig(profile);
    }

    @AfterEach
    void nothingLeaks() {
        rig.closeAndCheck();
    }

    @Test
    void ipv6WithASourceAddressAndATypeOfService() throws IOException {
        InetAddress source = InetAddress.ofLiteral("2001:db8::3");
        SimDevice second = rig.hostMachine.addDevice("host1", profile, source);
        int port = rig.listen(Rig.TARGET_V6, 0).address().getPort();
        HostSession session = rig.session(Rig.TARGET_V6, port, source, 106);
        rig.connect(session, 0, 32);
        rig.connect(session, 5, 8);
        assertThat(second.ids()).map(SimId::typeOfService).containsExactly(106, 106);
        Acceptor.Request request = rig.requests.getLast();
        assertThat(request.local()).isEqualTo(new InetSocketAddress(Rig.TARGET_V6, port));
        assertThat(request.remote().getAddress()).isEqualTo(source);
        assertThat(List.of(request.queueId(), request.entries())).containsExactly(5, 8);
    }

    @Test
    void aPoolIsRegisteredOnceOnEachDeviceButNeverOnIwarp() throws IOException {
        InetAddress otherAddress = InetAddress.ofLiteral("198.51.100.1");
        SimDevice other = rig.targetMachine.addDevice("target1", profile, otherAddress);
        rig.listen(InetAddress.ofLiteral("0.0.0.0"), 4420);
        rig.listen(Rig.TARGET, 4421);
        for (HostSession session : List.of(
                rig.session(), rig.session(Rig.TARGET, 4421, null, -1), rig.session(otherAddress, 4420, null, -1))) {
            TestHost host = rig.connect(session, 1, 4);
            host.submit(0, Opcode.READ, 512);
            assertThat(host.statuses).containsExactly(Status.SUCCESS);
        }
        assertThat(rig.requests)
                .map(request -> request.local().getAddress())
                .containsExactly(Rig.TARGET, Rig.TARGET, otherAddress);
        assertThat(List.of(rig.targetDevice, other))
                .allSatisfy(device -> assertThat(device.registrations())
                        .filteredOn(keys -> keys.region == rig.pool)
                        .hasSize(profile.iwarp() ? 0 : 1));
    }

    @Test
    void theHostKeepsToWhatTheTargetAccepted() throws IOException {
        assertThat(rig.connect(16).queue.slotCount()).isEqualTo(15);
        assertThat(rig.connect(128).queue.slotCount()).isEqualTo(Rig.MAX_ENTRIES);
    }

    @Test
    void listeningFailsInOneLine() throws IOException {
        rig.listen(Rig.TARGET, 4420);
        assertThatThrownBy(() -> rig.listen(Rig.TARGET, 4420))
                .hasMessageContainingAll("192.0.2.1:4420", "in use", "another port");
        assertThatThrownBy(() -> rig.listen(Rig.HOST, 4420))
                .hasMessageContainingAll("no RDMA device has that address", "rdma link");
    }

    @Test
    void refusalsAreDecoded() throws IOException {
        assertThat(rig.failureOf(rig.session(Rig.TARGET, 4420, null, -1), 4))
                .contains("192.0.2.1:4420", "nothing listens there");
        rig.refusing = true;
        assertThat(rig.failureOf(rig.session(), 4))
                .contains("refused the queue (no resources)", "fewer or smaller queues");
        rig.refusing = false;
        rig.on(rig.control, rig.listeners.getFirst()::stopAccepting);
        assertThat(rig.failureOf(rig.session(), 4)).contains("refused the queue");
        assertThat(rig.requests).hasSize(1);
    }

    @Test
    void aHostThatServesNoReadsIsRejected() throws IOException {
        InetAddress source = InetAddress.ofLiteral("192.0.2.3");
        rig.hostMachine.addDevice("host1", profile.withReadDepths(0, 0), source);
        rig.listen(Rig.TARGET, 4420);
        HostSession session = rig.session(Rig.TARGET, 4420, source, -1);
        if (profile.has(Behaviour.IGNORES_READ_DEPTH)) { // The target finds out only at its first READ.
            TestHost host = rig.connect(session, 1, 4);
            host.submit(0, Opcode.WRITE, 8192);
            assertThat(host.statuses).isEmpty();
            assertThat(rig.target().reason).contains("RDMA READ");
            return;
        }
        assertThat(rig.failureOf(session, 4)).contains("invalid inbound RDMA READ depth");
        assertThat(rig.notices).singleElement().asString().contains("invalid inbound RDMA READ depth");
        assertThat(rig.requests).isEmpty();
    }

    @Test
    void routingFailuresNameTheRemedy() {
        InetAddress nowhere = InetAddress.ofLiteral("203.0.113.9");
        assertThat(rig.failureOf(rig.session(nowhere, 4420, null, -1), 4))
                .contains("no RDMA device has a route", "--host-traddr");
        assertThat(rig.failureOf(rig.session(Rig.TARGET, 4420, nowhere, -1), 4))
                .contains("from 203.0.113.9", "--host-traddr");
    }

    @Test
    void aSilentTargetCostsOnlyTheTimeout() throws IOException {
        HostSession session = rig.session();
        rig.platform.pause(rig.targetReactor, true);
        assertThat(rig.failureOf(session, 4)).contains("timed out after 10000 ms waiting for the target to accept");
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.pass(Duration.ofSeconds(1));
        assertThat(rig.target().destroyed).isCompleted();
    }

    @Test
    void aStaleRejectionIsRetried() throws IOException {
        rig.platform.pause(rig.targetReactor, true);
        TestHost host = rig.dial(rig.session(), 1, 4);
        rig.platform.settle();
        rig.hostDevice.ids().getLast().inject(CmEvent.Type.REJECTED, CmEvent.REJECTED_STALE);
        rig.platform.pass(Duration.ofMillis(10));
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();
        assertThat(host.connected).isCompleted();
        assertThat(rig.requests).hasSize(2);
    }

    @Test
    void aConnectDoesNotWaitForItsOwner() throws IOException {
        rig.platform.pause(rig.hostReactor, true);
        TestHost host = rig.connect(4);
        assertThat(host.queue).isNull();
        rig.platform.pause(rig.hostReactor, false);
        host.submit(0, Opcode.READ, 512);
        assertThat(host.statuses).hasSize(1);
    }

    @Test
    void memlockFailuresNameTheRemedy() throws IOException {
        TestHost host = rig.connect(4);
        Region region = rig.allocate(8192);
        rig.hostDevice.failCalls("ibv_reg_mr", Errno.ENOMEM, 1);
        assertThat(rig.call(() -> host.session.register(region)).exceptionNow())
                .hasMessageContainingAll("8 KiB", "ulimit -l");
        long rest = rig.budget.availableBytes() - Region.PAGE_BYTES;
        rig.budget.reserve(rest, "the test");
        assertThat(rig.call(() -> host.session.register(region)).exceptionNow())
                .hasMessageContainingAll("8 KiB", "ulimit -l");
        rig.budget.release(rest);

        TestHost second = rig.dial(rig.session(), 1, 4);
        while (rig.requests.size() < 2) { // Both ends share the budget, and the host must get its part.
            assertThat(rig.platform.step()).isTrue();
        }
        rest = rig.budget.availableBytes();
        rig.budget.reserve(rest, "the test");
        rig.platform.settle();
        assertThat(second.connected.exceptionNow()).hasMessageContaining("no resources");
        assertThat(rig.target().openFailure).contains("cannot lock", "ulimit -l");
        rig.budget.release(rest);
    }

    @ParameterizedTest
    @CsvSource({"ibv_query_device, 1", "ibv_alloc_pd, 1", "ibv_reg_mr, 1", "ibv_create_cq, 1", "rdma_create_qp, 4"})
    void aFailedCallAtEitherEndCostsOnlyThatAttempt(String function, int count) throws IOException {
        HostSession session = rig.session();
        rig.hostDevice.failCalls(function, Errno.EINVAL, count);
        assertThat(rig.failureOf(session, 4)).contains(function);
        rig.hostDevice.failCalls(function, Errno.EINVAL, 0); // How many sizes it tries depends on the device.
        rig.targetDevice.failCalls(function, Errno.EINVAL, count);
        assertThat(rig.failureOf(session, 4)).contains("no resources");
        assertThat(rig.targets.isEmpty() ? rig.notices.getLast() : rig.target().openFailure)
                .contains(function);
        rig.targetDevice.failCalls(function, Errno.EINVAL, 0);
        rig.connect(session, 1, 4);
    }

    @ParameterizedTest(name = "with its event {0}")
    @ValueSource(booleans = {false, true})
    void aHostThatGivesUpIsNotToldToAskForLess(boolean reported) throws IOException {
        rig.targetDevice.failCalls("rdma_create_qp", Errno.EINVAL, 2);
        rig.dial(rig.session(), 1, 4);
        while (rig.targets.isEmpty()) {
            assertThat(rig.platform.step()).isTrue();
        }
        if (reported) {
            rig.targetDevice.ids().getLast().inject(CmEvent.Type.REJECTED, CmEvent.REJECTED_BY_PEER);
        }
        rig.platform.pass(Rig.TIMEOUT);
        assertThat(rig.target().openFailure).contains("gave up connecting").doesNotContain("fewer");
    }

    @Test
    void aFailedAcceptEndsBothSides() throws IOException {
        rig.targetDevice.failCalls("rdma_accept", Errno.EINVAL, 1);
        assertThat(rig.failureOf(rig.session(), 4)).contains("refused");
        assertThat(rig.target().reason).contains("rdma_accept");
    }

    @Test
    void theTransportIsFoundAsAService() throws IOException {
        assertThat(Platform.system().transport(TransportType.RDMA)).isInstanceOf(RdmaTransport.class);
    }
}
