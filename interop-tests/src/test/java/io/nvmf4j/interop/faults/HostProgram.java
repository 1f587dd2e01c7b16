package io.nvmf4j.interop.faults;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.interop.lab.Shell;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;

/** A program that runs a {@link VerifiedLoad} on one device at a time. A test controls it by {@link LineProtocol}. */
final class HostProgram {
    private static final int OPEN_ATTEMPTS = 3;

    private Journal journal;
    private BlockDevice device;
    private VerifiedLoad load;

    public static void main(String[] arguments) {
        LineProtocol.serve(new HostProgram()::run);
    }

    Object run(String verb, List<String> words) throws Exception {
        switch (verb) {
            case "open" -> open(Path.of(words.get(0)), Duration.parse(words.get(1)), words.subList(2, words.size()));
            case "await-progress" -> load.awaitProgress();
            case "await-paths" ->
                until(() -> device.paths().stream()
                        .map(path -> path.state().name())
                        .toList()
                        .equals(words));
            case "await-full-disk" -> until(() -> load.refusedAsFull.get() >= Long.parseLong(words.getFirst()));
            case "await-lost-cache" -> until(() -> load.lostCaches.get() > 0);
            case "flushes" -> load.flushes = Boolean.parseBoolean(words.getFirst());
            case "pause" -> load.pause();
            case "resume" -> load.resume();
            case "lost-caches" -> {
                return load.lostCaches;
            }
            case "refused-as-full" -> {
                return load.refusedAsFull;
            }
            case "resource-usage" -> {
                Object pool = ResourceUsage.field(ResourceUsage.field(device, "copier"), "pool");
                AtomicLongArray taken = (AtomicLongArray) ResourceUsage.field(pool, "taken");
                return ResourceUsage.take(IntStream.range(0, taken.length())
                        .map(i -> Long.bitCount(taken.get(i)))
                        .sum());
            }
            case "close" -> close();
            case "compare" -> journal.compare(Path.of(words.getFirst()));
            default -> throw new IllegalArgumentException("unknown request " + verb);
        }
        return "";
    }

    private void open(Path journalFile, Duration keepAlive, List<String> paths) throws Exception {
        close();
        Options.Builder options = Options.builder()
                .keepAliveTimeout(keepAlive)
                .reconnectDelay(keepAlive.dividedBy(30))
                .connectTimeout(Duration.ofMinutes(1))
                .ioQueues(2)
                .pathPolicy(PathPolicy.ROUND_ROBIN);
        paths.stream().skip(1).map(URI::create).forEach(options::addPath);
        journal = new Journal(journalFile);
        for (int attempt = 1; device == null; attempt++) {
            try {
                device = BlockDevice.open(URI.create(paths.getFirst()), options.build());
                load = new VerifiedLoad(device, journal, LineProtocol::fail);
            } catch (ConnectFailedException e) {
                // On a slow machine, a JVM's first connection can outlast a short keep-alive timeout.
                if (attempt == OPEN_ATTEMPTS || device != null) {
                    throw e;
                }
            }
        }
        load.awaitProgress();
    }

    private void close() throws IOException, InterruptedException {
        if (device != null) {
            load.stop();
            device.close();
            device = null;
        }
    }

    private static void until(Callable<Boolean> condition) {
        Await.atMost(Shell.DEADLINE).pollInterval(Duration.ofMillis(10)).until(condition);
    }
}
