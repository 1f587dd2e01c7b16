package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.subsystem;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.testkit.ArrayBackend;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.daemon.config.ConfigFile;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.control.ClientThreads;
import io.nvmf4j.daemon.control.ControlHandler;
import io.nvmf4j.daemon.control.ControlServer;
import io.nvmf4j.daemon.reload.Reconciler;
import io.nvmf4j.daemon.reload.Reloader;
import io.nvmf4j.daemon.status.StatusCollector;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The control socket with clients that stall, and with reloads that throw. */
class ControlServerTest {
    @TempDir
    Path directory;

    private final List<SocketChannel> clients = new ArrayList<>();

    @AfterEach
    void closeClients() throws IOException {
        for (SocketChannel client : clients) {
            client.close();
        }
    }

    @Test
    void idleClientsHoldNoThreadAndLockNobodyOut() throws Exception {
        try (Running target =
                new Running(directory).write(LISTENER, subsystem("vol")).start()) {
            Path socket = directory.resolve(ProcessHandle.current().pid() + ".sock");
            int threadsBefore = Thread.getAllStackTraces().size();
            for (int i = 0; i < 500; i++) {
                clients.add(SocketChannel.open(UnixDomainSocketAddress.of(socket)));
                clients.getLast().write(UTF_8.encode(i % 2 == 0 ? "" : "sta"));
            }
            assertThat(target.status().json()).containsEntry("/health", "ok");
            target.run("reload").succeeds();
            assertThat(Thread.getAllStackTraces().size()).isLessThan(threadsBefore + 100);
            assertThat(clients.getFirst().read(ByteBuffer.allocate(1))).isEqualTo(-1);
        }
    }

    @Test
    void aClientsTimeRunsOutOnlyWhileTheServerWaitsForIt() throws Exception {
        ClientThreads threads = new ClientThreads(10, Duration.ofSeconds(1));
        CompletableFuture<Boolean> working = new CompletableFuture<>();
        CompletableFuture<Boolean> idleDropped = new CompletableFuture<>();
        FutureTask<Boolean> busy = new FutureTask<>(() -> threads.work(() -> {
            working.complete(true);
            idleDropped.join();
            return Thread.currentThread().isInterrupted();
        }));
        threads.execute(busy);
        working.get();
        FutureTask<Object> idle = new FutureTask<>(new CompletableFuture<>()::get);
        threads.execute(idle);

        assertThatThrownBy(idle::get).hasCauseInstanceOf(InterruptedException.class);
        idleDropped.complete(true);
        assertThat(busy.get()).as("dropped").isFalse();
    }

    @Test
    void aReloadThatThrowsIsRecordedAsFailed() throws Exception {
        Path socket = directory.resolve("control");
        Path file = Files.writeString(
                directory.resolve("nvmf4j.toml"),
                Running.LISTENER + Running.subsystem("vol") + Running.namespace(1, "disk"));
        AtomicBoolean overflows = new AtomicBoolean();
        StorageOpener opener = new StorageOpener(Optional.empty()) {
            @Override
            public Backend open(NamespaceConfig namespace) {
                return new ArrayBackend(new byte[4096]) {
                    @Override
                    public long sizeBytes() {
                        if (overflows.get()) {
                            throw new StackOverflowError();
                        }
                        return super.sizeBytes();
                    }
                };
            }
        };
        try (Reconciler reconciler =
                        Reconciler.start(ConfigFile.read(file).config().orElseThrow(), Target.builder(), opener);
                ControlServer server = ControlServer.bind(socket)) {
            overflows.set(true);
            Reloader bySignal = new Reloader(reconciler);
            bySignal.reload(false);
            assertThat(bySignal.lastResult().orElseThrow().errors())
                    .singleElement()
                    .asString()
                    .contains("StackOverflowError");

            Reloader reloader = new Reloader(reconciler);
            server.start(new ControlHandler(new StatusCollector(reconciler, reloader), reloader));
            Cli.of("reload", "--control", socket).fails(1, "StackOverflowError", "the reload failed");
            assertThat(Cli.of("status", "--control", socket, "--json").json())
                    .containsEntry("/last_reload/ok", "false")
                    .containsEntry("/last_reload/applied", "false");
        }
    }
}
