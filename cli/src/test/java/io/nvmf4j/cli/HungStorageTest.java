package io.nvmf4j.cli;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static io.nvmf4j.cli.Running.until;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.cli.config.Config.Volume;
import io.nvmf4j.cli.config.ConfigFile;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Reloads while storage is slow or hangs. */
class HungStorageTest {

    @TempDir
    Path directory;

    private Running target;
    private final byte[] block = Cli.random(4096);

    @BeforeEach
    void prepare() {
        target = new Running(directory);
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @Test
    void withOneBackendHungStatusAndReloadAnswerAndTheOthersServe() throws Exception {
        Hanging hanging = new Hanging();
        String good = LISTENER + subsystem("good") + namespace(1, "mem:1M");
        target.write(good, subsystem("bad"), namespace(1, "hangs"))
                .start(volume -> volume.nqn().equals("bad") ? hanging : Disk.open(volume));
        String listener = target.listener();
        BlockDevice bad = target.open(listener + "/bad", "host");
        try {
            var _ = bad.readAsync(0, bad.allocate(4096));
            hanging.entered.join();
            // Each of these would never return if it waited for the backend.
            assertThat(target.run("reload").succeeds().err()).contains("does not answer");
            assertThat(target.reload(good).succeeds().err()).contains("closes when its storage is done");
            target.reload(good, namespace(2, "mem:1M")).succeeds();
            target.open(listener + "/good?nsid=2", "host").write(0, block);
            assertThat(target.status().json()).containsEntry("/namespaces/0/state", "closing");
            assertThat(hanging.closed).isNotDone();
        } finally {
            hanging.released.complete(true);
        }
        hanging.closed.join();
    }

    @Test
    void newStorageThatHangsIsNotWaitedForAndIsServedOnceItAnswers() throws Exception {
        CompletableFuture<Boolean> answers = new CompletableFuture<>();
        String good = LISTENER + subsystem("vol") + namespace(1, "mem:1M");
        target.write(good).start(new Disk.Opener() {
            @Override
            public void knock(Volume volume) {
                if (volume.nsid() == 2) {
                    // In time for a reload that waits as long as it does for a lock.
                    answers.completeOnTimeout(true, 6, TimeUnit.SECONDS).join();
                }
            }

            @Override
            public Backend open(Volume volume) throws IOException {
                return Disk.open(volume);
            }
        });
        Cli reload = target.reload(good, namespace(2, "mem:1M"), namespace(3, "mem:1M"));
        assertThat(answers.complete(true)).isTrue();
        assertThat(reload.succeeds().err())
                .contains("waiting for namespace 2 of vol: its storage does not answer")
                .doesNotContain("waiting for namespace 3");
        until(() -> target.status().json().get("/health").equals("ok"));
    }

    @Test
    void aServedNamespaceIsNotGivenUpForSlowStorageThatThenFails() throws Exception {
        String empty = LISTENER + subsystem("vol");
        target.write(empty, namespace(1, "mem:1M")).start(new Disk.Opener() {
            @Override
            public void knock(Volume volume) {
                if (volume.storage().isPath()) {
                    new CompletableFuture<>()
                            .completeOnTimeout(true, 2 * Background.ANSWER_TIME.toMillis(), TimeUnit.MILLISECONDS)
                            .join();
                }
            }

            @Override
            public Backend open(Volume volume) throws IOException {
                return Disk.open(volume);
            }
        });
        target.reload(empty, namespace(1, directory)).fails(2, "it is a directory", "nothing was changed");
        assertThat(target.status().json()).containsEntry("/namespaces/0/state", "serving");
    }

    @Test
    void aChangeThatTheReloadStoppedWaitingForKeepsItsStorage() throws Exception {
        String first = LISTENER + subsystem("vol") + namespace(1, "mem:1M");
        Path file = target.write(first).file;
        Thread reloading = Thread.currentThread();
        CompletableFuture<Boolean> resumed = new CompletableFuture<>();
        Hanging slow = new Hanging() {
            @Override
            public String identity() {
                // The target asks on a thread of its own, once it has begun the change.
                if (Thread.currentThread() != reloading && !entered.isDone()) {
                    entered.complete(true);
                    reloading.interrupt();
                    resumed.join();
                }
                return "slow";
            }
        };
        slow.released.complete(true);
        try (ConfiguredTarget served = ConfiguredTarget.start(
                file,
                ConfigFile.read(file).config().orElseThrow(),
                Target.builder(),
                volume -> volume.nsid() == 2 ? slow : Disk.open(volume))) {
            target.write(first, namespace(2, "slow"));
            assertThat(served.reload(false).errors).isNotEmpty();
            Thread.interrupted();
            resumed.complete(true);
            until(() -> served.target().devices().size() == 2);
            assertThat(served.reload(false).errors).isEmpty();
            assertThat(served.target().devices()).hasSize(2);
            assertThat(slow.closed).isNotDone();
        }
    }

    /** From its first read on, it answers nothing until it is released. */
    private static class Hanging implements Backend {
        final CompletableFuture<Boolean> entered = new CompletableFuture<>();
        final CompletableFuture<Boolean> released = new CompletableFuture<>();
        final CompletableFuture<Boolean> closed = new CompletableFuture<>();

        @Override
        public long sizeBytes() {
            return 1 << 20;
        }

        @Override
        public long measureBytes() {
            released.join();
            return sizeBytes();
        }

        @Override
        public int blockSize() {
            return 4096;
        }

        @Override
        public String identity() {
            return "hanging";
        }

        @Override
        public void read(long offsetBytes, MemorySegment into) {
            entered.complete(true);
            released.join();
        }

        @Override
        public void write(long offsetBytes, MemorySegment from) {
            released.join();
        }

        @Override
        public void flush() {
            released.join();
        }

        @Override
        public void close() {
            closed.complete(true);
        }
    }
}
