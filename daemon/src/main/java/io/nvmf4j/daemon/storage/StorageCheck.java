package io.nvmf4j.daemon.storage;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.daemon.config.NamespaceConfig;
import java.nio.file.Files;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/**
 * What a reload asks of storage that is served: whether it was replaced, how large it is, and whether it can reach a new
 * size. A background thread runs it. If the storage hangs, the remaining answers stay open.
 */
public final class StorageCheck implements Runnable {
    private final FutureTask<Boolean> replaced;
    private final FutureTask<Long> sizeBytes;
    private final FutureTask<Boolean> room;

    StorageCheck(Backend backend, NamespaceConfig before, NamespaceConfig after) {
        replaced = new FutureTask<>(
                () -> backend instanceof RestartIdentity storage && storage.isReplaced() && Files.exists(after.path()));
        sizeBytes = new FutureTask<>(backend::measureBytes);
        room = new FutureTask<>(() -> {
            if (after.minSizeBytes() != before.minSizeBytes() && after.minSizeBytes() > backend.sizeBytes()) {
                StoragePaths.requireRoom(after);
            }
            return true;
        });
    }

    @Override
    public void run() {
        replaced.run();
        sizeBytes.run();
        room.run();
    }

    /**
     * Whether other storage is at its path now. A file that was only deleted stays served, since closing it would destroy
     * the data that can still be read from it.
     */
    public boolean isReplaced() {
        return replaced.state() == Future.State.SUCCESS && replaced.resultNow();
    }

    public Future<Long> sizeBytes() {
        return sizeBytes;
    }

    /** Why the storage cannot be extended to its new size, if that is known. */
    public Optional<Throwable> lackOfRoom() {
        return room.state() == Future.State.FAILED ? Optional.of(room.exceptionNow()) : Optional.empty();
    }
}
