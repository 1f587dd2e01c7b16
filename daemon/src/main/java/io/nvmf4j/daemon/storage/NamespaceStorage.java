package io.nvmf4j.daemon.storage;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.file.FileBackend;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/**
 * The storage of one configured namespace, from the first attempt to open it until it is served. The reconciler's lock
 * guards it, but any thread may call {@link #config} and {@link #problem}. This object owns the backend until it is served,
 * and from then on the target does.
 */
public final class NamespaceStorage {
    private static final System.Logger LOG = System.getLogger(NamespaceStorage.class.getName());

    /** @param inode of the file or device, if the storage has a path */
    private record Opened(Backend backend, Optional<Object> inode) {}

    private final StorageOpener opener;
    private volatile NamespaceConfig config;
    private volatile Optional<String> problem = Optional.of("it is being opened");
    private CompletableFuture<Boolean> probed = new CompletableFuture<>();
    private @Nullable CompletableFuture<Opened> attempt;
    private @Nullable Opened served;

    public NamespaceStorage(NamespaceConfig config, StorageOpener opener) {
        this.config = config;
        this.opener = opener;
    }

    public NamespaceConfig config() {
        return config;
    }

    /** Takes new settings for the same storage. */
    public void configure(NamespaceConfig next) {
        config = next;
    }

    /** Why it is not served. */
    public Optional<String> problem() {
        return problem;
    }

    public boolean isServed() {
        return served != null;
    }

    /** Storage that the command line names is never retried in the background. */
    public boolean needsRetry() {
        return !isServed() && !config.fromCommandLine();
    }

    public boolean isOpening() {
        return attempt != null && !attempt.isDone();
    }

    /** The backend that is served, or that the last attempt has opened. */
    public Optional<Backend> backend() {
        boolean opened = attempt != null && attempt.state() == Future.State.SUCCESS;
        return Optional.ofNullable(opened ? Objects.requireNonNull(attempt).resultNow() : served)
                .map(Opened::backend);
    }

    /** Why the last attempt failed. */
    public Optional<Throwable> failure() {
        return Optional.ofNullable(attempt)
                .filter(CompletableFuture::isCompletedExceptionally)
                .map(Future::exceptionNow);
    }

    /** Completes once the storage has answered a read of the last attempt, and so does not hang. */
    public CompletableFuture<?> probed() {
        return probed;
    }

    /** Opens it on the calling thread, however long that takes. */
    public void openNow() throws IOException {
        attempt = CompletableFuture.completedFuture(open(config, null));
    }

    /** Starts an attempt to open and extend it, unless one is under way or has succeeded. */
    public CompletableFuture<?> tryOpen() {
        if (attempt != null && !attempt.isCompletedExceptionally()) {
            return attempt;
        }
        var _ = startOpening(null);
        return startExtending();
    }

    /**
     * Starts the first half of an attempt, which {@link #abandon} can undo.
     *
     * @param predecessor the storage that is served under the same nsid until this one takes its place
     */
    public CompletableFuture<?> startOpening(@Nullable NamespaceStorage predecessor) {
        NamespaceConfig wanted = config;
        Opened previous = predecessor == null ? null : predecessor.served;
        CompletableFuture<Boolean> answered = new CompletableFuture<>();
        probed = answered;
        attempt = Futures.background(() -> {
            opener.probe(wanted);
            answered.complete(true);
            return open(wanted, previous);
        });
        return attempt;
    }

    /**
     * Looks at the storage in the background, without creating or locking it. The result is its size, or the reason that
     * opening it would fail. The parameter is as for {@link #startOpening}.
     */
    public CompletableFuture<Long> inspect(@Nullable NamespaceStorage predecessor) {
        NamespaceConfig wanted = config;
        Opened previous = predecessor == null ? null : predecessor.served;
        return Futures.background(() -> {
            requireNotHeld(wanted, StoragePaths.inode(wanted), previous);
            return opener.inspect(wanted);
        });
    }

    private Opened open(NamespaceConfig wanted, @Nullable Opened previous) throws IOException {
        Optional<Object> inode = StoragePaths.inode(wanted);
        requireNotHeld(wanted, inode, previous);
        return new Opened(opener.open(wanted), inode.or(() -> StoragePaths.inode(wanted)));
    }

    /** The served backend holds the file's lock, which only readers can share. */
    private static void requireNotHeld(NamespaceConfig wanted, Optional<Object> inode, @Nullable Opened previous)
            throws IOException {
        if (previous != null
                && inode.isPresent()
                && inode.equals(previous.inode())
                && !(wanted.storage().readOnly() && previous.backend().readOnly())) {
            throw new IOException(Text.quote(wanted.storage().backend())
                    + " is the namespace's own file under a new name, and is locked while it is served");
        }
    }

    /** Starts the second half of an attempt, which cannot be undone: storage that is too small is extended. */
    public CompletableFuture<?> startExtending() {
        long minBytes = config.minSizeBytes();
        attempt = Objects.requireNonNull(attempt)
                .thenCompose(opened -> opened.backend().sizeBytes() >= minBytes
                        ? CompletableFuture.completedFuture(opened)
                        : Futures.background(() -> extend(opened, minBytes)));
        return attempt;
    }

    private static Opened extend(Opened opened, long sizeBytes) throws IOException {
        try {
            opened.backend().grow(sizeBytes);
            return opened;
        } catch (IOException | RuntimeException e) {
            opened.backend().close();
            throw e;
        }
    }

    /** Returns a check, not yet run, of whether the served storage was replaced or resized and can reach the next size. */
    public StorageCheck check(NamespaceConfig next) {
        return new StorageCheck(backend().orElseThrow(), config, next);
    }

    /** Notes that the target now owns the backend. */
    public void markServed() {
        if (served == null) {
            served = Objects.requireNonNull(attempt).resultNow();
            attempt = null;
            problem = Optional.empty();
            LOG.log(Level.INFO, config.name() + ": " + served.backend());
        }
    }

    /** Notes why it is not served, and logs each new reason. */
    public void markWaiting(String reason) {
        if (!problem.equals(Optional.of(reason))) {
            LOG.log(Level.WARNING, "waiting for " + config.name() + ": " + reason);
        }
        problem = Optional.of(reason);
    }

    public void markWaitingIfFailed() {
        failure().map(Failures::describe).ifPresent(this::markWaiting);
    }

    /** Closes a backend that is not served, as soon as it is open. A file that the attempt created is deleted: no host saw it. */
    public void abandon() {
        CompletableFuture<Opened> last = attempt;
        NamespaceConfig wanted = config;
        attempt = null;
        if (last != null) {
            var _ = last.thenAccept(opened -> {
                try (Backend _ = opened.backend()) {
                    if (opened.backend() instanceof FileBackend file && file.isNewFile()) {
                        Files.deleteIfExists(wanted.path());
                    }
                } catch (IOException e) {
                    LOG.log(Level.WARNING, "cannot release " + wanted.name() + ": " + Failures.describe(e));
                }
            });
        }
    }
}
