package io.nvmf4j.daemon.reload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.reload.ReloadResult.Outcome;
import io.nvmf4j.daemon.storage.StorageCalls;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** Reloads while storage is slow or hangs. */
class HungStorageTest extends ReloadFixture {
    private static final String FIRST = LISTENER + subsystem("vol") + namespace(1, "mem:1M");

    @Test
    void withOneBackendHungStatusAndReloadAnswerAndTheOthersServe() throws Exception {
        Hanging hanging = new Hanging();
        String bad = subsystem("bad") + namespace(1, "hangs");
        start(openerWith(Map.of("hangs", hanging)), FIRST, bad);
        URI listener = reconciler.target().listeners().getFirst();
        try (BlockDevice hung = BlockDevice.open(listener + "/bad")) {
            try {
                var _ = hung.readAsync(0, hung.allocate(4096));
                hanging.entered.join();

                // Each of these would never return if it waited for the backend.
                assertThat(applies(FIRST, bad).warnings()).anyMatch(line -> line.contains("does not answer"));
                assertThat(applies(FIRST).warnings())
                        .anyMatch(line -> line.contains("closes when its storage is done"));
                applies(FIRST, namespace(2, "mem:1M"));
                try (BlockDevice added = BlockDevice.open(listener + "/vol?nsid=2")) {
                    added.write(0, new byte[4096]);
                }
                assertThat(reconciler.target().status().namespaces())
                        .filteredOn(NamespaceStatus::closing)
                        .extracting(NamespaceStatus::subsystemNqn)
                        .containsExactly("bad");
                assertThat(hanging.closed).isNotDone();
            } finally {
                hanging.released.complete(true);
            }
            hanging.closed.join();
        }
    }

    @Test
    void newStorageThatHangsIsNotWaitedForAndIsServedOnceItAnswers() throws Exception {
        CompletableFuture<Boolean> answers = new CompletableFuture<>();
        start(
                new StorageOpener(Optional.empty()) {
                    @Override
                    public void probe(NamespaceConfig namespace) {
                        if (namespace.nsid() == 2) {
                            // A reload that waited as long as it does for a lock would get this answer.
                            answers.completeOnTimeout(true, 6, TimeUnit.SECONDS).join();
                        }
                    }
                },
                FIRST);

        ReloadResult result = applies(FIRST, namespace(2, "mem:1M"), namespace(3, "mem:1M"));

        assertThat(answers.complete(true)).isTrue();
        assertThat(result.warnings()).containsExactly("waiting for namespace 2 of vol: its storage does not answer");
        await().until(() -> servedNsids().equals(List.of(1, 2, 3)));
    }

    @Test
    void aServedNamespaceIsNotGivenUpForSlowStorageThatThenFails() throws Exception {
        start(
                new StorageOpener(Optional.empty()) {
                    @Override
                    public void probe(NamespaceConfig namespace) {
                        if (namespace.storage().isPath()) {
                            new CompletableFuture<>()
                                    .completeOnTimeout(
                                            true, 2 * StorageCalls.ANSWER_TIME.toMillis(), TimeUnit.MILLISECONDS)
                                    .join();
                        }
                    }
                },
                FIRST);

        ReloadResult result = apply(LISTENER, subsystem("vol"), namespace(1, directory));

        assertThat(result.outcome()).isEqualTo(Outcome.REFUSED);
        assertThat(result.errors()).singleElement().asString().contains("it is a directory");
        assertThat(servedNsids()).containsExactly(1);
    }

    @Test
    void aChangeThatTheReloadStoppedWaitingForKeepsItsStorage() throws Exception {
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
        start(openerWith(Map.of("slow", slow)), FIRST);

        assertThat(apply(FIRST, namespace(2, "slow")).errors()).isNotEmpty();
        Thread.interrupted();
        resumed.complete(true);

        await().until(() -> servedNsids().size() == 2);
        applies(FIRST, namespace(2, "slow"));
        assertThat(servedNsids()).containsExactly(1, 2);
        assertThat(slow.closed).isNotDone();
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
