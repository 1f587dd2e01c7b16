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
 * The key files of one configuration. They are read together on other threads, since a pipe or a network filesystem may
 * never answer. Nothing can end such a read, so its thread stays until the file does answer.
 */
final class KeyFiles {
    private static final int THREADS = 64;
    private static final Duration SILENCE = Duration.ofSeconds(5);

    /** For storage that answers, but slowly. It is well within the 90 s that systemd gives a service to start. */
    private static final Duration TOTAL = Duration.ofSeconds(30);

    private static final int MAX_LINKS = 40;

    /** {@code what} names the key in messages. */
    record Source(String what, Path file) {}

    /** The key, or why there is none. */
    private record Answer(boolean usable, String text) {}

    /** {@code path} is where the source's file has led, after that many symbolic links. */
    private record Step(Source source, Path path, int links, Lane lane) {}

    private enum Lane {
        UNEXAMINED,
        /** Pipes and devices, which may hang on storage that is sound. */
        SPECIAL
    }

    private final DirectoryQueue<Step> queue = new DirectoryQueue<>();
    private final Map<Source, Answer> answers = new HashMap<>();
    private final int count;
    private long lastAnswer;
    private boolean ended;

    private KeyFiles(int count) {
        this.count = count;
    }

    /** Returns when every file has answered, or the time is up. */
    static KeyFiles read(Set<Source> sources) {
        KeyFiles files = new KeyFiles(sources.size());
        sources.forEach(source -> files.add(new Step(source, source.file(), 0, Lane.UNEXAMINED)));
        ExecutorService threads = Executors.newThreadPerTaskExecutor(
                Thread.ofPlatform().name("nvmf4j-keys").daemon().factory());
        try {
            for (int i = 0; i < Math.min(THREADS, sources.size()); i++) {
                threads.execute(files::work);
            }
            files.await();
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

    private synchronized void await() {
        long start = System.nanoTime();
        lastAnswer = start;
        try {
            while (answers.size() < count) {
                long now = System.nanoTime();
                long left = Math.min(SILENCE.toNanos() - (now - lastAnswer), TOTAL.toNanos() - (now - start));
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
            Step step = taken.get().item();
            redirect(step).ifPresentOrElse(this::add, () -> answer(step.source(), readKey(step.source())));
        }
    }

    /** A link waits with the directory that it leads to, and a pipe or a device apart from the plain files. */
    private static Optional<Step> redirect(Step step) {
        if (step.lane() == Lane.SPECIAL || step.links() == MAX_LINKS) {
            return Optional.empty();
        }
        try {
            BasicFileAttributes found = Files.readAttributes(step.path(), BasicFileAttributes.class, NOFOLLOW_LINKS);
            if (found.isSymbolicLink()) {
                Path next = step.path().resolveSibling(Files.readSymbolicLink(step.path()));
                return Optional.of(new Step(step.source(), next, step.links() + 1, Lane.UNEXAMINED));
            }
            return found.isOther()
                    ? Optional.of(new Step(step.source(), step.path(), step.links(), Lane.SPECIAL))
                    : Optional.empty();
        } catch (IOException e) {
            // Reading the file names the cause.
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

    private synchronized void add(Step step) {
        queue.add(step.path().normalize(), step.lane().name(), step);
    }

    private synchronized Optional<DirectoryQueue.Taken<Step>> take() {
        return ended ? Optional.empty() : queue.take();
    }

    private synchronized Optional<DirectoryQueue.Taken<Step>> finishAndTake(DirectoryQueue.Taken<Step> taken) {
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
