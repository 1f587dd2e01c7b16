package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.cli.config.Config.Storage;
import io.nvmf4j.cli.config.Config.Volume;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ConnectException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The storage of one configured namespace, which may not be there yet. Its {@link ConfiguredTarget}'s lock guards it, but
 * any thread may read {@link #problem}. The backend is this object's until it is served, and then the target's.
 */
final class Disk {
    private static final System.Logger LOG = System.getLogger(Disk.class.getName());

    /** Opens storage, and may hang. */
    interface Opener {
        Backend open(Volume volume) throws IOException;

        /** Returns as soon as the storage answers at all, where opening may also wait for a lock or a sync. */
        default void knock(Volume volume) {
            StoragePaths.knock(volume);
        }

        /** Hears that hosts can use the storage. It may block. */
        default void onServed(Volume volume) {}
    }

    /** The storage is not there yet, which is nobody's mistake. */
    static final class Late extends IOException {
        private static final long serialVersionUID = 1;

        Late(String message) {
            super(message);
        }
    }

    private record Opened(Backend backend, boolean created) {}

    Volume volume;

    /** Null unless it is served. */
    @Nullable
    Backend backend;

    /** Null while it is served. */
    volatile @Nullable String problem = "it is being opened";

    /** Completes once the storage has shown the latest attempt that it does not hang. */
    CompletableFuture<Boolean> answered = new CompletableFuture<>();

    private @Nullable CompletableFuture<Opened> attempt;

    Disk(Volume volume) {
        this.volume = volume;
    }

    /** Starts an attempt to open and extend it, unless one is under way or has a backend waiting. */
    CompletableFuture<?> attempt(Opener opener) {
        if (attempt != null && !attempt.isCompletedExceptionally()) {
            return attempt;
        }
        var _ = startOpening(opener);
        return startExtending();
    }

    /** The first half of an attempt, which {@link #abandon} can undo. */
    CompletableFuture<?> startOpening(Opener opener) {
        Volume wanted = volume;
        CompletableFuture<Boolean> knocked = new CompletableFuture<>();
        answered = knocked;
        attempt = Background.call(() -> {
            opener.knock(wanted);
            knocked.complete(true);
            boolean missing =
                    wanted.create() && Files.notExists(Path.of(wanted.storage().backend()));
            return new Opened(opener.open(wanted), missing);
        });
        return attempt;
    }

    /** The second half: once it is open, storage that is smaller than the volume's size is extended for good. */
    CompletableFuture<?> startExtending() {
        long leastBytes = volume.sizeBytes().orElse(0L);
        attempt = Objects.requireNonNull(attempt)
                .thenCompose(opened -> opened.backend().sizeBytes() >= leastBytes
                        ? CompletableFuture.completedFuture(opened)
                        : Background.call(() -> extend(opened, leastBytes)));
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

    /** The backend that is served, or that an attempt has opened. */
    @Nullable
    Backend available() {
        return backend == null && attempt != null && attempt.isDone() && !attempt.isCompletedExceptionally()
                ? attempt.join().backend()
                : backend;
    }

    /** Why the last attempt failed, if it has. */
    @Nullable
    Throwable failure() {
        return attempt != null && attempt.isCompletedExceptionally() ? attempt.exceptionNow() : null;
    }

    /** Whether an attempt is under way. */
    boolean isOpening() {
        return attempt != null && !attempt.isDone();
    }

    void onServed(Backend served) {
        if (backend == null) {
            LOG.log(Level.INFO, volume.name() + ": " + served);
        }
        backend = served;
        attempt = null;
        problem = null;
    }

    /** Logs each reason once. */
    void waitBecause(String reason) {
        if (!reason.equals(problem)) {
            LOG.log(Level.WARNING, "waiting for " + volume.name() + ": " + reason);
        }
        problem = reason;
    }

    /** Closes what an attempt has opened or will, and deletes a file that it made, which no host has seen. */
    @SuppressWarnings("FutureReturnValueIgnored")
    void abandon() {
        CompletableFuture<Opened> last = attempt;
        attempt = null;
        if (last != null) {
            Volume wanted = volume;
            last.thenAccept(opened -> {
                try (Backend _ = opened.backend()) {
                    if (opened.created()) {
                        Files.delete(Path.of(wanted.storage().backend()));
                    }
                } catch (IOException e) {
                    LOG.log(Level.WARNING, "cannot release " + wanted.name() + ": " + Failures.describe(e));
                }
            });
        }
    }

    /** The real {@link Opener}. */
    static Opener opener(Optional<Path> stateDirectory) {
        ServedPaths served = new ServedPaths(stateDirectory);
        return new Opener() {
            @Override
            public Backend open(Volume volume) throws IOException {
                served.requireNotLost(volume);
                Backend backend = Disk.open(volume);
                // Extending a file hides that it was truncated, so that must be on record first.
                if (stateDirectory.isPresent()
                        && backend instanceof RestartIdentity storage
                        && backend.sizeBytes() < volume.sizeBytes().orElse(0L)) {
                    try {
                        storage.resumeCache(stateDirectory.get());
                    } catch (IOException | RuntimeException e) {
                        backend.close();
                        throw e;
                    }
                }
                return backend;
            }

            @Override
            public void onServed(Volume volume) {
                try {
                    served.add(volume);
                } catch (IOException e) {
                    LOG.log(Level.ERROR, "cannot record that " + volume.name() + " is served: " + Failures.describe(e));
                }
            }
        };
    }

    static Backend open(Volume volume) throws IOException {
        Storage storage = volume.storage();
        BackendOptions options = new BackendOptions();
        options.readOnly = storage.readOnly();
        options.engine = storage.engine();
        options.blockSize = storage.blockSize() > 0 ? Long.valueOf(storage.blockSize()) : null;
        if (storage.isPath()) {
            Path path = Path.of(storage.backend());
            StoragePaths.requirePresent(volume);
            StoragePaths.requireRoom(volume);
            boolean missing = Files.notExists(path);
            options.sizeBytes = missing && volume.create() ? volume.sizeBytes().orElseThrow() : null;
            if (storage.blockSize() == Storage.FILESYSTEM_BLOCKS && (missing || Files.isRegularFile(path))) {
                long bytes = Files.getFileStore(missing ? path.resolveSibling(".") : path)
                        .getBlockSize();
                options.blockSize = (long) Math.clamp(Long.highestOneBit(bytes), 512, 4096);
            }
        }
        options.cephConf = storage.ceph().conf().orElse(null);
        options.cephUser = storage.ceph().user().orElse(null);
        options.cephKeyring = storage.ceph().keyring().orElse(null);
        try {
            return options.open(storage.backend());
        } catch (ConnectException | FileNotFoundException e) {
            throw new Late(Failures.describe(e));
        }
    }
}
