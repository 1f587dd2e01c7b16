package io.nvmf4j.target.internal.state;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Stores the records of {@link KnownHosts}. Each record is an empty file whose name holds all its data. So a record
 * cannot be torn, and one sync of the directory covers many. The control reactor owns it.
 */
final class KnownHostFiles {
    private static final System.Logger LOG = System.getLogger(KnownHostFiles.class.getPackageName());
    /** A state directory that hangs must not keep hosts from their disks. */
    private static final Duration COMMIT_TIMEOUT = Duration.ofSeconds(5);

    /** Changes that are written together. */
    private final class Batch {
        final Set<String> created = new HashSet<>();
        final Set<String> deleted = new HashSet<>();
        final CompletableFuture<Void> done = new CompletableFuture<>();
        final Timer timeout = control.timer(() -> done.complete(null));
    }

    private final @Nullable Path directory;
    private final Reactor control;
    private final Executor blocking;
    private @Nullable Batch next;
    private @Nullable Batch running;
    private boolean failing;

    /** Without a directory it stores nothing. */
    KnownHostFiles(@Nullable Path directory, Reactor control, Executor blocking) {
        this.directory = directory;
        this.control = control;
        this.blocking = blocking;
    }

    /** It blocks. */
    List<String> list() throws IOException {
        if (directory == null || Files.notExists(directory)) {
            return List.of();
        }
        try (Stream<Path> files = Files.list(directory)) {
            return files.map(file -> String.valueOf(file.getFileName()))
                    .sorted()
                    .toList();
        } catch (IOException e) {
            throw new IOException("cannot read " + directory + " (" + e + "): make it readable", e);
        }
    }

    void create(String name) {
        next().deleted.remove(name);
        next().created.add(name);
    }

    void delete(String name) {
        next().created.remove(name);
        next().deleted.add(name);
    }

    /** Completes on the control reactor once the changes so far are durable, have failed, or have taken too long. */
    CompletableFuture<Void> commit() {
        Path into = directory;
        Batch batch = next;
        if (into == null) {
            next = null;
            return Futures.done();
        } else if (batch == null) {
            return running == null ? Futures.done() : running.done;
        }
        if (!batch.timeout.isRunning()) {
            batch.timeout.start(COMMIT_TIMEOUT);
        }
        if (running == null) {
            running = batch;
            next = null;
            Futures.always(Futures.run(blocking, () -> write(into, batch)), control, () -> {
                running = null;
                batch.timeout.cancel();
                batch.done.complete(null);
                var _ = commit();
            });
        }
        return batch.done;
    }

    private Batch next() {
        if (next == null) {
            next = new Batch();
        }
        return next;
    }

    /** New files are durable before old ones go, so that a crash forgets no host. */
    private void write(Path into, Batch batch) {
        try {
            if (!batch.created.isEmpty()) {
                if (Files.notExists(into)) {
                    StateFiles.createDirectory(into);
                }
                for (String name : batch.created) {
                    Files.write(into.resolve(name), new byte[0]);
                }
                StateFiles.sync(into);
            }
            for (String name : batch.deleted) {
                Files.deleteIfExists(into.resolve(name));
            }
            failing = false;
        } catch (IOException e) {
            LOG.log(
                    failing ? Level.DEBUG : Level.ERROR,
                    "cannot record a host in " + into + " (" + e + "): make that writable, and disconnect the hosts"
                            + " before a restart onto other storage");
            failing = true;
        }
    }
}
