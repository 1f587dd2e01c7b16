package io.nvmf4j.core.trace;

import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.channels.ClosedByInterruptException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * A trace file, with the thread that writes it. All users in a JVM who name the same file share one instance.
 * Thread-safe. Only {@link #acquire} waits for the disk.
 */
public final class Trace {
    public static final long DEFAULT_BYTES = 64 << 20;

    private static final System.Logger LOG = System.getLogger(Trace.class.getName());
    private static final long LEAST_BYTES = 256 << 10;
    private static final int RING_ENTRIES = 1 << 16;

    /** The writer runs on this period, so that no reactor has to wake it. A crash can lose this much of the trace. */
    private static final Duration WRITE_PERIOD = Duration.ofMillis(10);

    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(5);

    /** The open traces, by real path. Its lock is held while a file is opened, so a reactor must not take it. */
    private static final Map<Path, Trace> OPEN = new HashMap<>();

    private final Path path;
    private final TraceRing ring = new TraceRing(RING_ENTRIES);
    private final CompletableFuture<Void> closed = new CompletableFuture<>();
    private volatile int users = 1;

    private Trace(Path path) {
        this.path = path;
    }

    /** Returns the size limit, or throws if it is too small. */
    public static long requireSize(long maxBytes) {
        if (maxBytes < LEAST_BYTES) {
            throw new IllegalArgumentException(
                    "a trace's size must be at least " + Text.bytes(LEAST_BYTES) + ", not " + Text.bytes(maxBytes));
        }
        return maxBytes;
    }

    /** Opens the trace, or shares an open one, which keeps its size limit. Each call needs one {@link #release}. */
    public static Trace acquire(Path file, long maxBytes) throws IOException {
        try {
            Path path = realPath(file);
            synchronized (OPEN) {
                Trace earlier = OPEN.get(path);
                if (earlier != null && earlier.tryJoin()) {
                    return earlier;
                } else if (earlier != null) {
                    earlier.whenClosed().join();
                }
                OPEN.values().removeIf(trace -> trace.closed.isDone());
                Trace trace = new Trace(path);
                TraceFile opened = TraceFile.open(path, maxBytes);
                Thread.ofPlatform().name("nvmf4j-trace").daemon().start(() -> trace.write(opened));
                OPEN.put(path, trace);
                return trace;
            }
        } catch (IOException e) {
            throw new IOException("cannot trace to " + Text.quote(file.toString()) + ": " + describe(e), e);
        }
    }

    /** The path with all symbolic links resolved. The file need not exist yet. */
    public static Path realPath(Path file) throws IOException {
        Path absolute = file.toAbsolutePath();
        Path directory = absolute.getParent();
        if (directory == null || Files.exists(absolute)) {
            return absolute.toRealPath();
        } else if (Files.isSymbolicLink(absolute)) {
            throw new IOException("it is a link to nothing: choose another name");
        }
        return directory.toRealPath().resolve(absolute.getFileName());
    }

    /** Wraps a platform so that its transports record to this trace. */
    public Platform tap(Platform platform) {
        return new TracedPlatform(platform, ring);
    }

    /** The last user's future completes when everything is written, or after a timeout. It never fails. */
    public synchronized CompletableFuture<Void> release() {
        int remaining = users - 1;
        users = remaining;
        return remaining == 0 ? whenClosed() : CompletableFuture.completedFuture(null);
    }

    private synchronized boolean tryJoin() {
        int before = users;
        users = before == 0 ? 0 : before + 1;
        return before != 0;
    }

    private CompletableFuture<Void> whenClosed() {
        return closed.copy().completeOnTimeout(null, CLOSE_TIMEOUT.toNanos(), TimeUnit.NANOSECONDS);
    }

    private void write(TraceFile file) {
        try (file) {
            TraceWriter writer = new TraceWriter(ring, file);
            while (users != 0) {
                writer.drain();
                LockSupport.parkNanos(WRITE_PERIOD.toNanos());
            }
            writer.drain();
        } catch (IOException e) {
            LOG.log(Level.WARNING, "the trace in " + Text.quote(path.toString()) + " ends here: " + describe(e));
        } finally {
            closed.complete(null);
        }
    }

    private static String describe(IOException failure) {
        return switch (failure) {
            case NoSuchFileException _ -> "it or its directory does not exist";
            case AccessDeniedException _ -> "permission denied: choose a place that this user may write";
            case ClosedByInterruptException _ -> "the thread was interrupted";
            default -> Text.printable(String.valueOf(failure.getMessage()));
        };
    }
}
