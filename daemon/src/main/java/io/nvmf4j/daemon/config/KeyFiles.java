package io.nvmf4j.daemon.config;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.chap.Secret;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Reads the key files of one configuration in parallel, with a timeout, because a pipe or a network filesystem may
 * never answer. Such a read cannot be cancelled, so its thread stays until the file does answer.
 */
final class KeyFiles {
    private static final int THREADS = 64;

    /** Reading ends when no file has answered for this long. */
    static final Duration IDLE_TIMEOUT = Duration.ofSeconds(5);

    /** Limits storage that keeps answering, but slowly. systemd gives a service 90 s to start. */
    private static final Duration TOTAL_TIMEOUT = Duration.ofSeconds(30);

    private static final int MAX_LINKS = 40;

    /** {@code what} names the key in messages. */
    record Source(String what, Path file) {}

    /** The key, or why there is none. */
    private record Answer(boolean usable, String text) {}

    /**
     * @param path the source's file after following {@code links} symbolic links
     * @param special whether it is known to be a pipe or a device, which can block even on a healthy filesystem
     */
    private record Lookup(Source source, Path path, int links, boolean special) {}

    private final DirectoryQueue<Lookup> queue = new DirectoryQueue<>();
    private final Map<Source, Answer> answers = new HashMap<>();
    private final int count;
    private long lastAnswer;
    private boolean ended;

    private KeyFiles(int count) {
        this.count = count;
    }

    /** Returns when every file has answered, or the time is up. */
    static KeyFiles read(Set<Source> sources, Duration idleTimeout) {
        KeyFiles files = new KeyFiles(sources.size());
        sources.forEach(source -> files.add(new Lookup(source, source.file(), 0, false)));
        ExecutorService threads = Executors.newThreadPerTaskExecutor(
                Thread.ofPlatform().name("nvmf4j-keys").daemon().factory());
        try {
            for (int i = 0; i < Math.min(THREADS, sources.size()); i++) {
                threads.execute(files::work);
            }
            files.await(idleTimeout);
        } finally {
            threads.shutdownNow();
        }
        return files;
    }

    synchronized String key(Source source) throws IOException {
        Answer answer = answers.get(source);
        if (answer == null) {
            throw new IOException(Text.quote(source.file().toString())
                    + " gave no key in time: put the key in a plain file, on storage that answers");
        }
        if (!answer.usable()) {
            throw new IOException(answer.text());
        }
        return answer.text();
    }

    private synchronized void await(Duration idleTimeout) {
        long start = System.nanoTime();
        lastAnswer = start;
        try {
            while (answers.size() < count) {
                long now = System.nanoTime();
                long left =
                        Math.min(idleTimeout.toNanos() - (now - lastAnswer), TOTAL_TIMEOUT.toNanos() - (now - start));
                if (left <= 0) {
                    break;
                }
                TimeUnit.NANOSECONDS.timedWait(this, left);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        ended = true;
    }

    private void work() {
        for (var taken = take(); taken.isPresent(); taken = finishAndTake(taken.get())) {
            Lookup lookup = taken.get().item();
            redirect(lookup).ifPresentOrElse(this::add, () -> answer(lookup.source(), readKey(lookup.source())));
        }
    }

    /**
     * Returns the lookup to queue instead of reading now. A symbolic link is queued under its target's directory, and a
     * pipe or device apart from the regular files.
     */
    private static Optional<Lookup> redirect(Lookup lookup) {
        if (lookup.special() || lookup.links() == MAX_LINKS) {
            return Optional.empty();
        }
        try {
            BasicFileAttributes found = Files.readAttributes(lookup.path(), BasicFileAttributes.class, NOFOLLOW_LINKS);
            if (found.isSymbolicLink()) {
                Path next = lookup.path().resolveSibling(Files.readSymbolicLink(lookup.path()));
                return Optional.of(new Lookup(lookup.source(), next, lookup.links() + 1, false));
            }
            return found.isOther()
                    ? Optional.of(new Lookup(lookup.source(), lookup.path(), lookup.links(), true))
                    : Optional.empty();
        } catch (IOException e) {
            // The read that follows reports the cause.
            return Optional.empty();
        }
    }

    private static Answer readKey(Source source) {
        try {
            return new Answer(true, Secret.read(source.what(), source.file()));
        } catch (IOException | RuntimeException e) {
            return new Answer(false, Failures.describe(e));
        }
    }

    private synchronized void add(Lookup lookup) {
        queue.add(lookup.path().normalize(), lookup.special() ? "special" : "regular", lookup);
    }

    private synchronized Optional<DirectoryQueue.Taken<Lookup>> take() {
        return ended ? Optional.empty() : queue.take();
    }

    private synchronized Optional<DirectoryQueue.Taken<Lookup>> finishAndTake(DirectoryQueue.Taken<Lookup> taken) {
        queue.finish(taken);
        return take();
    }

    private synchronized void answer(Source source, Answer answer) {
        if (!ended) {
            answers.put(source, answer);
            lastAnswer = System.nanoTime();
            if (answers.size() == count) {
                notifyAll();
            }
        }
    }
}
