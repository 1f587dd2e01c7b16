package io.nvmf4j.cli.doctor;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Listener;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The doctor against our target on loopback. */
class DoctorTest {
    private static final String HOST = "nqn.2026-12.org.example:db1";
    private static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    private static final String OTHER_KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";

    /** Each as its severity and id. */
    static List<String> findings(Cli cli) {
        Map<String, String> json = cli.json();
        List<String> findings = new ArrayList<>();
        for (int i = 0; json.containsKey("/findings/" + i + "/id"); i++) {
            findings.add(json.get("/findings/" + i + "/severity") + " " + json.get("/findings/" + i + "/id"));
        }
        return findings;
    }

    private static Cli doctor(Object... args) {
        return Cli.of(
                Stream.concat(Stream.of("doctor", "--json"), Stream.of(args)).toArray());
    }

    private static Cli assertFault(String id, Object... args) {
        Cli cli = doctor(args);
        assertThat(findings(cli)).as(cli.out()).containsExactly("fault " + id);
        assertThat(cli.status).isEqualTo(1);
        return cli;
    }

    private static String address(Target target) {
        return "nvme+tcp://127.0.0.1:" + target.listeners().getFirst().getPort();
    }

    @Test
    void aHealthyTargetRaisesNoAlarmAndIsOnlyRead() throws IOException {
        Set<String> calls = ConcurrentHashMap.newKeySet();
        try (Target target = Cli.target(watched(calls, ""), Backends.memory(1 << 20))) {
            Cli cli = doctor(address(target)).succeeds();
            assertThat(findings(cli)).isEmpty();
            assertThat(cli.out()).contains("4 KiB to 1 MiB", "by lo ", "nothing is written");
            assertThat(calls).contains("read").doesNotContain("write", "discard", "writeZeroes");
        }
    }

    @Test
    void aMistypedNameGetsThoseThatExist() throws IOException {
        try (Target target = Cli.target(Backends.memory(1 << 20))) {
            assertThat(assertFault("wrong-nqn", address(target) + "/" + Cli.NQN + "x")
                            .json()
                            .get("/findings/0/remedy"))
                    .endsWith(": " + Cli.NQN);
            assertThat(assertFault("no-namespace", address(target) + "/" + Cli.NQN + "?nsid=7")
                            .out())
                    .contains("the subsystem has 1");
        }
    }

    @Test
    void aPortForDiscoveryAloneNamesTheSubsystemsAddress() throws IOException {
        URI any = URI.create("nvme+tcp://127.0.0.1:0");
        try (Target target = Target.builder()
                .listen(Listener.builder(any).subsystems(List.of()).build())
                .listen(any)
                .subsystem(Subsystem.builder(Cli.NQN).build())
                .start()) {
            assertThat(assertFault("wrong-nqn", address(target)).json().get("/findings/0/remedy"))
                    .contains(
                            "another address",
                            ":" + target.listeners().getLast().getPort() + "/");
        }
    }

    @Test
    void severalSubsystemsAreListedAndNoneIsChosen() throws IOException {
        try (Target target = Cli.target(Backends.memory(1 << 20))) {
            target.putSubsystem(Subsystem.builder(Cli.NQN + "2").build());
            assertThat(doctor(address(target)).succeeds().out()).contains(Cli.NQN + "2", "add one of those NQNs");
            assertThat(findings(doctor(address(target) + "/" + Cli.NQN + "2").succeeds()))
                    .containsExactly("warning no-namespace");
        }
    }

    @Test
    void eachRefusalOfAHostHasItsOwnIdAndShowsNoKey() throws IOException {
        try (Target target = Cli.target()) {
            target.putSubsystem(Subsystem.builder(Cli.NQN)
                    .namespace(Backends.memory(1 << 20))
                    .allowHost(
                            HOST, HostKeys.builder(KEY).controllerKey(OTHER_KEY).build())
                    .build());
            String uri = address(target) + "/" + Cli.NQN;
            List<Cli> runs = List.of(
                    assertFault("host-not-allowed", uri, "-q", HOST + "x"),
                    assertFault("host-not-allowed", address(target), "-q", HOST + "x"),
                    assertFault("no-key", uri, "-q", HOST),
                    assertFault("wrong-key", uri, "-q", HOST, "-S", OTHER_KEY, "-v"),
                    assertFault("wrong-controller-key", uri, "-q", HOST, "-S", KEY, "-C", KEY),
                    doctor(uri, "-q", HOST, "-S", KEY, "-C", OTHER_KEY).succeeds());
            for (Cli cli : runs) {
                assertThat(cli.out() + cli.err()).doesNotContain(KEY.substring(10, 30), OTHER_KEY.substring(10, 30));
            }
        }
    }

    @Test
    void aClosedPortAndASilentOneDiffer() throws IOException {
        String uri;
        try (ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            uri = "nvme+tcp://127.0.0.1:" + silent.getLocalPort();
            assertFault("no-answer", uri, "--connect-timeout", "0.5");
        }
        assertFault("no-listener", uri);
        assertFault("address-not-local", uri, "--host-traddr", "198.51.100.1");
    }

    @Test
    void storageThatFailsIsNotBlamedOnTheNetwork() throws IOException {
        try (Target target = Cli.target(watched(ConcurrentHashMap.newKeySet(), "read"))) {
            assertFault("read-failed", address(target));
        }
    }

    @Test
    void aPathThatStallsOnlyLargerReadsIsNamedWithTheSize() throws IOException {
        try (Target target = Cli.target(Backends.memory(1 << 20));
                ServerSocket path = relay(target, 6000, false)) {
            Cli cli = assertFault(
                    "large-packets-dropped", "nvme+tcp://127.0.0.1:" + path.getLocalPort(), "--connect-timeout", "2");
            assertThat(cli.json().get("/findings/0/seen")).contains("reads of 4 KiB pass, and one of 8 KiB", "lo has");
        }
    }

    @Test
    void aStallFarAboveTheMtuIsNotBlamedOnIt() throws IOException {
        try (Target target = Cli.target(Backends.memory(1 << 20));
                ServerSocket path = relay(target, 100_000, false)) {
            assertFault("read-failed", "nvme+tcp://127.0.0.1:" + path.getLocalPort(), "--connect-timeout", "1");
        }
    }

    @Test
    void aPortWithoutDiscoveryIsAFaultOnlyWithoutAnNqn() throws IOException {
        try (Target target = Cli.target(Backends.memory(1 << 20));
                ServerSocket path = relay(target, Integer.MAX_VALUE, true)) {
            String uri = "nvme+tcp://127.0.0.1:" + path.getLocalPort();
            assertThat(assertFault("no-discovery", uri).out()).contains("8009");
            assertThat(findings(doctor(uri + "/" + Cli.NQN).succeeds())).containsExactly("note no-discovery");
            Cli.of("discover", uri).fails(1, "no discovery service at this port", "8009");
        }
    }

    /** Memory that records the calls to it, and fails one kind. */
    private static Backend watched(Set<String> calls, String failing) throws IOException {
        Backend memory = Backends.memory(4 << 20);
        return (Backend) Proxy.newProxyInstance(
                Backend.class.getClassLoader(), new Class<?>[] {Backend.class}, (_, method, arguments) -> {
                    calls.add(method.getName());
                    if (method.getName().equals(failing)) {
                        throw new IOException("the medium is broken");
                    }
                    return method.invoke(memory, arguments);
                });
    }

    /** A way to the target that stalls at a longer PDU than this, and can garble the discovery service's name. */
    private static ServerSocket relay(Target target, int mostBytes, boolean hidesDiscovery) throws IOException {
        ServerSocket server = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
        int port = URI.create(address(target)).getPort();
        Thread.startVirtualThread(() -> {
            try {
                while (true) {
                    Socket host = server.accept();
                    Socket peer = new Socket(server.getInetAddress(), port);
                    Thread.startVirtualThread(() -> pass(host, peer, mostBytes, hidesDiscovery));
                    Thread.startVirtualThread(() -> pass(peer, host, mostBytes, false));
                }
            } catch (IOException closed) {
                // The test is over.
            }
        });
        return server;
    }

    private static void pass(Socket from, Socket to, int mostBytes, boolean hidesDiscovery) {
        try (from;
                to) {
            to.setTcpNoDelay(true);
            InputStream in = from.getInputStream();
            for (byte[] header = in.readNBytes(8); header.length == 8; header = in.readNBytes(8)) {
                int length =
                        ByteBuffer.wrap(header).order(ByteOrder.LITTLE_ENDIAN).getInt(4);
                if (length > mostBytes) {
                    in.transferTo(OutputStream.nullOutputStream());
                    return;
                }
                String rest = new String(in.readNBytes(length - 8), ISO_8859_1);
                to.getOutputStream().write(header);
                to.getOutputStream()
                        .write((hidesDiscovery ? rest.replace(".discovery", ".elsewhere") : rest).getBytes(ISO_8859_1));
            }
        } catch (IOException ended) {
            // One end has left, and so the other does.
        }
    }
}
