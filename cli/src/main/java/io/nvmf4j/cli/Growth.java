package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Finds the open storage that has grown or should, and grows it. The thread that reloads owns it. */
final class Growth {
    /** Extending a file syncs it. */
    private static final Duration GROWING_TIME = Duration.ofSeconds(10);

    private record Item(
            String name, Backend backend, long servedBytes, long leastBytes, CompletableFuture<Long> found) {}

    private final List<Item> items = new ArrayList<>();

    /**
     * @param servedBytes what hosts see now
     * @param leastBytes the size that was asked for, or 0
     */
    void add(String name, StorageCheck storage, long servedBytes, long leastBytes) {
        items.add(new Item(name, storage.backend(), servedBytes, leastBytes, storage.sizeBytes()));
    }

    /** Storage that shrank is an error that stops nothing else: the reload may be there to revoke a host. */
    void apply(Reload reload) {
        for (Item item : items) {
            try {
                long foundBytes = Background.result(item.found);
                long wantedBytes = Math.max(foundBytes, item.leastBytes);
                if (foundBytes < item.servedBytes) {
                    reload.errors.add(
                            item.name + " cannot shrink from " + item.servedBytes + " to " + foundBytes
                                    + " bytes, yet its storage has: restore the storage, or remove the namespace and add it again");
                } else if (wantedBytes > item.servedBytes) {
                    if (!reload.dryRun) {
                        grow(item.backend, wantedBytes);
                    }
                    reload.changes.add(
                            "grow " + item.name + " from " + item.servedBytes + " to " + wantedBytes + " bytes");
                }
            } catch (IOException e) {
                (item.found.isDone() ? reload.errors : reload.warnings)
                        .add(item.name + " keeps its size: " + e.getMessage());
            }
        }
    }

    private static void grow(Backend backend, long sizeBytes) throws IOException {
        CompletableFuture<Boolean> growing = Background.call(() -> {
            backend.grow(sizeBytes);
            return true;
        });
        Background.await(List.of(growing), GROWING_TIME);
        Background.result(growing);
    }
}
