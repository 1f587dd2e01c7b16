package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** What a reload asks of storage that is served. Storage that hangs leaves the answers open. */
record StorageCheck(Backend backend, CompletableFuture<Long> sizeBytes, CompletableFuture<Boolean> otherAtPath) {
    /** The name is the backend's, as {@code serve} takes it. */
    static StorageCheck start(Backend backend, String name) {
        return new StorageCheck(
                backend,
                Background.call(backend::measureBytes),
                Background.call(() -> backend instanceof RestartIdentity storage
                        && storage.isReplaced()
                        && Files.exists(Path.of(name))));
    }

    static void await(Collection<StorageCheck> checks) {
        Background.await(
                checks.stream()
                        .flatMap(check -> Stream.of(check.sizeBytes, check.otherAtPath))
                        .toList(),
                Background.ANSWER_TIME);
    }

    /**
     * Whether other storage is at its path now. A file that was only deleted stays served, since closing it would destroy what
     * can still be read from it.
     */
    boolean isReplaced() {
        return otherAtPath.state() == CompletableFuture.State.SUCCESS && otherAtPath.join();
    }

    static String describeReplacement(String namespace, String name) {
        return "serve the storage that is now at " + name + " as " + namespace + ", which hosts take for another disk";
    }
}
