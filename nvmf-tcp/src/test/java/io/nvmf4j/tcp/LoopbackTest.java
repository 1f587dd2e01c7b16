package io.nvmf4j.tcp;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.tcp.socket.KernelSockets;
import io.nvmf4j.tcp.socket.ListeningSocket;
import io.nvmf4j.tcp.socket.Sockets;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The kernel's sockets. Every peer is one that the test has set up on loopback. */
class LoopbackTest {
    /** Reserved for documentation, so no machine has it. It is only ever bound, never sent to. */
    private static final InetAddress FOREIGN = InetAddress.ofLiteral("203.0.113.77");

    @Test
    void isFoundAsAService() throws IOException {
        assertThat(Platform.system().transport(TransportType.TCP)).isInstanceOf(TcpTransport.class);
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1,0,1", "127.0.0.1,1,1", "127.0.0.1,2,6", "127.0.0.1,3,1", "::1,0,6", "::1,3,1"})
    void movesData(String address, int digests, int connections) throws IOException {
        try (Rig rig = Rig.real(new InetSocketAddress(InetAddress.ofLiteral(address), 0))) {
            List<TestHost> hosts = new ArrayList<>();
            for (int i = 0; i < connections; i++) {
                hosts.add(rig.connect(digests, 1 + 192 / connections, true));
            }
            hosts.forEach(host -> host.submitRandom(rig.random, 600 / connections));
            rig.until(() -> hosts.stream().allMatch(host -> host.outstanding == 0 || host.drained));
            for (TestHost host : hosts) {
                assertThat(host.statuses()).hasSize(600 / connections).containsOnly(Status.SUCCESS);
            }
            assertThat(rig.target.requests.getFirst().local()).isEqualTo(rig.listener.address());
        }
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1,127.0.0.2", "::1,::1"})
    void usesTheSourceAddressAndTakesATypeOfService(String address, String from) throws IOException {
        try (Rig rig = Rig.real(new InetSocketAddress(InetAddress.ofLiteral(address), 0))) {
            InetAddress source = InetAddress.ofLiteral(from);
            rig.connect(
                    new HostSession.Settings(rig.listener.address(), source, 0x68, false, false, RdmaSettings.DEFAULTS),
                    4,
                    true);
            Acceptor.Request request = rig.target.requests.getFirst();
            assertThat(request.remote().getAddress()).isEqualTo(source);
            assertThat(request.queueId()).isEqualTo(1);
            assertThat(request.entries()).isEqualTo(4);
        }
    }

    /** The level and number are those of IP_TOS and of IPV6_TCLASS. */
    @ParameterizedTest
    @CsvSource({"127.0.0.1,0,1", "::1,41,67"})
    void aListenersConnectionsHaveItsTypeOfService(String address, int level, int option) throws IOException {
        List<ListeningSocket> opened = new ArrayList<>();
        Sockets kernel = new KernelSockets();
        Sockets recording = new Sockets() {
            @Override
            public ListeningSocket listen(InetSocketAddress local, int typeOfService) throws ErrnoException {
                opened.add(kernel.listen(local, typeOfService));
                return opened.getLast();
            }

            @Override
            public TcpSocket connect(InetSocketAddress target, InetAddress source, int typeOfService) {
                throw new UnsupportedOperationException();
            }
        };
        Reactor neverRun = Platform.system().newReactor("control");
        var local = new InetSocketAddress(InetAddress.ofLiteral(address), 0);
        InetSocketAddress bound = new TcpTransport(recording)
                .listen(null, neverRun, new TransportListener.Settings(local, 0x68, RdmaSettings.DEFAULTS), null)
                .address();
        try (Socket _ = new Socket(bound.getAddress(), bound.getPort());
                Arena arena = Arena.ofConfined()) {
            TcpSocket accepted = null;
            while (accepted == null) {
                accepted = opened.getFirst().accept();
            }
            MemorySegment value = arena.allocate(JAVA_INT);
            long length = arena.allocateFrom(JAVA_INT, Integer.BYTES).address();
            int result = Libc.call("getsockopt", accepted.fd(), level, option, value.address(), length);
            accepted.close();
            assertThat(result).isZero();
            assertThat(value.get(JAVA_INT, 0)).isEqualTo(0x68);
        } finally {
            opened.getFirst().close();
            neverRun.close();
        }
    }

    @Test
    void closingTheSessionAbortsAConnectionWithUnsentDataWithoutItsOwner() throws IOException {
        try (Rig rig = Rig.real(Rig.ANY_PORT)) {
            TestHost host = rig.connect(0, 4097, true);
            for (int i = 0; i < 4096; i++) {
                host.submit(Opcode.WRITE, 4096, i);
            }
            rig.hostSide.flush();
            assertThat(host.session.close()).isCompleted();
            TestTarget.Served served = rig.target.queues.getFirst();
            while (!served.drained) {
                rig.targetSide.turn();
            }
            assertThat(served.broken).isFalse();
            assertThat(served.writes).isLessThan(4096);
        }
    }

    @Test
    void saysWhyItCannotListen() throws IOException {
        try (Rig rig = Rig.real(Rig.ANY_PORT)) {
            InetSocketAddress taken = rig.listener.address();
            assertThatIOException()
                    .isThrownBy(() ->
                            rig.transport.listen(null, rig.control, TransportListener.Settings.of(taken), rig.target))
                    .withMessageStartingWith(
                            "cannot listen on nvme+tcp://127.0.0.1:" + taken.getPort() + ": the address is in use");
            assertThatIOException()
                    .isThrownBy(() -> rig.transport.listen(
                            null,
                            rig.control,
                            TransportListener.Settings.of(new InetSocketAddress(FOREIGN, 0)),
                            rig.target))
                    .withMessageContaining("not a local address");
        }
    }

    @Test
    void saysWhyItCannotConnect() throws IOException {
        try (Rig rig = Rig.real(Rig.ANY_PORT);
                Socket notListening = new Socket()) {
            notListening.bind(Rig.ANY_PORT);
            InetSocketAddress closed = (InetSocketAddress) notListening.getLocalSocketAddress();
            assertThat(failure(rig, Rig.settings(closed, 0))).contains("connection refused. Check");
            assertThat(failure(rig, new HostSession.Settings(closed, FOREIGN, -1, false, false, RdmaSettings.DEFAULTS)))
                    .contains("203.0.113.77 is not a local address");
            assertThat(failure(
                            rig,
                            new HostSession.Settings(
                                    closed, InetAddress.ofLiteral("::1"), -1, false, false, RdmaSettings.DEFAULTS)))
                    .contains("another IP version");
        }
    }

    @Test
    void recognisesAServerOfAnotherProtocol() throws IOException {
        try (Rig rig = Rig.real(Rig.ANY_PORT);
                ServerSocket server = new ServerSocket(0, 1, Rig.ANY_PORT.getAddress())) {
            TestHost host = rig.dial(Rig.settings((InetSocketAddress) server.getLocalSocketAddress(), 0), 4);
            try (Socket accepted = server.accept()) {
                accepted.getOutputStream().write("HTTP/1.1 400 Bad Request\r\n".getBytes(US_ASCII));
                rig.until(host.connected::isDone);
            }
            assertThat(host.connectFailure()).contains("the peer does not speak NVMe/TCP. Check the port");
        }
    }

    private static String failure(Rig rig, HostSession.Settings settings) throws IOException {
        TestHost host = rig.dial(settings, 4);
        rig.until(host.connected::isDone);
        return host.connectFailure();
    }
}
