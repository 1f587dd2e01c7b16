package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.NQN;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static io.nvmf4j.interop.host.Fixtures.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.target.Namespace;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.NonWritableChannelException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Opening, discovery and descriptions, against the embedded target. */
class ConnectTest {
    private final ScriptedDisk disk = new ScriptedDisk(1 << 20);
    private Target target;
    private URI listener;

    @BeforeEach
    void serve() throws IOException {
        target = Fixtures.serve(Fixtures.LOOPBACK, disk);
        listener = target.listeners().getFirst();
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @Test
    void aRefusalNamesTheWrongNqnHostOrPort() throws IOException {
        assertThat(refusal(listener + "/nqn.wrong", Options.defaults()))
                .hasMessageContaining("no subsystem 'nqn.wrong'");

        target.putSubsystem(
                Subsystem.builder(NQN).namespace(disk).allowHost("nqn.listed").build());
        ConnectFailedException unlisted = refusal(
                listener + "/" + NQN, Options.builder().hostNqn("nqn.stranger").build());
        assertThat(unlisted).hasMessageContaining("host 'nqn.stranger' is not allowed");
        assertThat(unlisted.nvmeStatus()).hasValue(0x184);
        BlockDevice.open(listener, Options.builder().hostNqn("nqn.listed").build())
                .close();

        try (Socket bound = new Socket()) {
            bound.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            ConnectFailedException closed =
                    refusal("nvme+tcp://127.0.0.1:" + bound.getLocalPort() + "/" + NQN, Options.defaults());
            assertThat(closed).hasMessageContainingAll("127.0.0.1:" + bound.getLocalPort(), "listen");
            assertThat(closed.stage()).isEqualTo("opening the connection");
        }
    }

    @Test
    void givesUpOnASilentListenerAtTheDeadlineOrAnInterrupt() throws IOException {
        try (TcpProxy proxy = new TcpProxy(listener)) {
            proxy.set(TcpProxy.Mode.SILENT);
            Options brief =
                    Options.builder().connectTimeout(Duration.ofMillis(300)).build();
            assertThat(refusal(proxy.uri().toString(), brief).stage()).isEqualTo("opening the connection");

            Thread.currentThread().interrupt();
            assertThatThrownBy(() -> BlockDevice.open(proxy.uri())).isInstanceOf(InterruptedIOException.class);
            assertThat(Thread.interrupted()).isTrue();
        }
    }

    @Test
    void findsTheOnlySubsystemAndNamespaceOrListsThem() throws IOException {
        try (BlockDevice device = BlockDevice.open("trtype:TCP traddr:127.0.0.1 trsvcid:" + listener.getPort())) {
            assertThat(device.paths().getFirst().uri()).hasToString(listener + "/" + NQN + "?nsid=1");
        }
        target.putSubsystem(Subsystem.builder("nqn.two")
                .namespace(Backends.memory(1 << 20))
                .namespace(Backends.memory(2 << 20, 512))
                .build());
        assertThat(refusal(listener.toString(), Options.defaults()))
                .hasMessageContainingAll("2 subsystems", NQN, "nqn.two");
        assertThat(refusal(listener + "/nqn.two", Options.defaults())).hasMessageContainingAll("?nsid=N", "1, 2");
        assertThat(refusal(listener + "/nqn.two?nsid=7", Options.defaults()))
                .hasMessageContainingAll("no namespace 7", "1, 2");
        try (BlockDevice device = BlockDevice.open(listener + "/nqn.two?nsid=2")) {
            assertThat(device.geometry().blockSize()).isEqualTo(512);
        }
    }

    @Test
    void listsALogOfManyPages() throws IOException {
        for (int i = 0; i < 20; i++) {
            target.putSubsystem(Subsystem.builder("nqn.more:" + i)
                    .namespace(Backends.memory(BLOCK))
                    .build());
        }
        assertThat(Discovery.list(listener).stream()
                        .filter(entry -> entry.kind() == DiscoveryEntry.Kind.SUBSYSTEM)
                        .map(entry -> entry.uri().orElseThrow()))
                .map(uri -> URI.create(uri + "?nsid=1"))
                .containsExactlyInAnyOrderElementsOf(target.devices());
    }

    @Test
    void describesAControllerAndItsNamespaces() throws IOException {
        UUID uuid = UUID.randomUUID();
        UUID nguid = UUID.fromString("00112233-4455-6677-8899-aabbccddeeff");
        target.putSubsystem(Subsystem.builder("nqn.two")
                .serial("S1")
                .model("M1")
                .namespace(Namespace.builder(Backends.memory(2 << 20, 512))
                        .nsid(5)
                        .uuid(uuid)
                        .nguid(nguid)
                        .build())
                .build());
        ControllerInfo controller = Discovery.describe(URI.create(listener + "/nqn.two"));
        assertThat(List.of(controller.subsystemNqn(), controller.serial(), controller.model()))
                .containsExactly("nqn.two", "S1", "M1");
        assertThat(controller.fields()).containsEntry("cntlid", (long) controller.controllerId());
        assertThat(controller.namespaces()).singleElement().satisfies(namespace -> {
            assertThat(namespace.uri()).hasToString(listener + "/nqn.two?nsid=5");
            assertThat(namespace.sizeBytes()).isEqualTo(2 << 20);
            assertThat(namespace.fields()).containsEntry("nsze", 4096L);
            assertThat(namespace.uuid()).hasValue(uuid);
            assertThat(namespace.nguid()).hasValue("00112233445566778899aabbccddeeff");
            assertThat(namespace.anaState()).hasValue("optimized");
        });
    }

    @Test
    void reportsAReadOnlyNamespace() throws IOException {
        ScriptedDisk locked = new ScriptedDisk(1 << 20);
        locked.readOnly = true;
        target.putSubsystem(Fixtures.subsystem(locked));
        try (BlockDevice device = BlockDevice.open(listener)) {
            assertThat(device.geometry().readOnly()).isTrue();
            NvmeException failure =
                    catchThrowableOfType(CommandFailedException.class, () -> device.write(0, new byte[BLOCK]));
            assertThat(failure).hasMessageContaining("Write Protected");
            assertThat(failure.mayHaveWritten()).isFalse();
            assertThatThrownBy(() -> device.asChannel().write(ByteBuffer.allocate(BLOCK)))
                    .isInstanceOf(NonWritableChannelException.class);
        }
    }

    @Test
    void failsWhileItsNamespaceIsRemovedAndResumesWhenItReturns() throws IOException {
        try (BlockDevice device = BlockDevice.open(
                listener,
                Options.builder().reconnectDelay(Duration.ofMillis(20)).build())) {
            target.putSubsystem(Subsystem.builder(NQN).allowAnyHost().build());
            Fixtures.untilPaths(device, State.RECONNECTING);
            assertThatThrownBy(() -> Fixtures.read(device, 0, BLOCK)).isInstanceOf(NvmeException.class);

            disk.sizeBytes = 2 << 20;
            target.putSubsystem(Fixtures.subsystem(disk));
            Fixtures.untilPaths(device, State.OPTIMIZED);
            assertThat(device.geometry().sizeBytes()).isEqualTo(2 << 20);
        }
    }

    @Test
    void saysWhenTheGrantedQueuesAreUsedUp() throws IOException {
        try (BlockDevice device = BlockDevice.open(
                        listener, Options.builder().polledQueues(1).build());
                IoQueue queue = device.openQueue(1)) {
            assertThatThrownBy(() -> device.openQueue(1))
                    .isInstanceOf(ConnectFailedException.class)
                    .hasMessageContainingAll("all 2 I/O queues", "polledQueues");
            queue.tryFlush(0);
            assertThat(Fixtures.drain(queue)).containsValue(IoStatus.OK);
        }
    }

    @Test
    void sharesAFewThreadsAmongManyDevices() throws IOException {
        List<BlockDevice> devices = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            devices.add(BlockDevice.open(target.devices().getFirst()));
            devices.getLast().write(0, filled(BLOCK, i));
        }
        assertThat(hostThreads()).isBetween(2L, 9L);
        for (BlockDevice device : devices) {
            device.close();
        }
        until(() -> hostThreads() == 0);
    }

    private static long hostThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("nvmf4j-host-"))
                .count();
    }

    private static ConnectFailedException refusal(String address, Options options) {
        return catchThrowableOfType(
                ConnectFailedException.class,
                () -> BlockDevice.open(address, options).close());
    }
}
