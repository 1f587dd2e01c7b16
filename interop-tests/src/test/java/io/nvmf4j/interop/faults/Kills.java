package io.nvmf4j.interop.faults;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * Kills and stops real processes under a {@link VerifiedLoad}, over NVMe/TCP on loopback. First the target is killed
 * many times under one host process, and then the host under one target process. Each time, the surviving process is
 * checked for leaks.
 */
final class Kills implements AutoCloseable {
    private static final Duration KEEP_ALIVE = Duration.ofSeconds(3);
    private static final int KILLS_PER_STOP = 20;
    private static final String EXPIRED = "left: its keep-alive timer expired";

    private final Path directory;
    private final Path file;
    private final Path journalFile;
    private final Journal journal;
    private final SplittableRandom random = new SplittableRandom(1);
    private final List<String> summary = new ArrayList<>();
    private URI listener;
    private URI device;
    private ChildJvm target;
    private ChildJvm host;
    private int withWritesInFlight;

    Kills(Path directory) throws IOException {
        this.directory = directory;
        this.file = directory.resolve("disk.img");
        this.journalFile = directory.resolve("journal");
        this.journal = new Journal(journalFile);
        try (RandomAccessFile disk = new RandomAccessFile(file.toFile(), "rw")) {
            disk.setLength(Journal.DISK_BYTES);
        }
        // A loopback address of its own, so that nothing else takes the port while no target has it.
        long pid = ProcessHandle.current().pid();
        this.listener =
                URI.create("nvme+tcp://127.%d.%d.%d:0".formatted(1 + (pid >> 15), pid >> 7 & 255, 1 + pid % 128));
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length != 1 || !arguments[0].matches("[1-9]\\d{0,8}")) {
            System.err.println("usage: interop-tests/kills COUNT    (1 or more; the files go under $TMPDIR)");
            System.exit(2);
        }
        Path directory = Files.createTempDirectory("nvmf4j-kills");
        long startNanos = System.nanoTime();
        try (Kills kills = new Kills(directory)) {
            kills.run(Integer.parseInt(arguments[0])).forEach(System.out::println);
        } catch (AssertionError e) {
            System.err.println(e.getMessage() + "\nThe disk, the journal and the logs are in " + directory);
            System.exit(1);
        }
        System.out.println("nothing lost or leaked, in "
                + Duration.ofNanos(System.nanoTime() - startNanos).toSeconds() + " s");
        try (Stream<Path> paths = Files.walk(directory)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }

    /** Returns a summary, or throws at the first loss, error or leak. */
    List<String> run(int kills) throws Exception {
        startTarget();
        startHost();
        injectFaults("target", kills - kills / 2, this::killTarget, this::stopTarget, "host", host);
        injectFaults("host", kills / 2, this::killHost, this::stopHost, "target", target);
        requireNoErrors();
        host.ask("close");
        host.kill();
        target.kill();
        compare();
        summary.add("%d blocks of 4 KiB written; the backing file matches".formatted(journal.blockWrites()));
        return summary;
    }

    @Override
    public void close() {
        Stream.of(host, target).flatMap(Stream::ofNullable).forEach(ChildJvm::close);
        journal.close();
    }

    private interface Fault {
        void inject() throws Exception;
    }

    private void injectFaults(String victim, int kills, Fault kill, Fault stop, String survivorName, ChildJvm survivor)
            throws Exception {
        host.ask("pause");
        ResourceUsage before = ResourceUsage.parse(survivor.ask("resource-usage"));
        host.ask("resume");
        int stops = 0;
        withWritesInFlight = 0;
        for (int i = 0; i < kills; i++) {
            if (i % KILLS_PER_STOP == 0) {
                runLoadBriefly();
                stop.inject();
                stops++;
            }
            runLoadBriefly();
            kill.inject();
        }
        runLoadBriefly();
        host.ask("pause");
        ResourceUsage after = survivor.await(
                "the resource usage from before the faults (" + before + ")",
                () -> Optional.of(ResourceUsage.parse(survivor.ask("resource-usage")))
                        .filter(now -> now.showsNoLeakSince(before)));
        host.ask("resume");
        summary.add("%s: %d kills, %d of them with writes in flight; %d stops past the keep-alive timeout"
                .formatted(victim, kills, withWritesInFlight, stops));
        summary.add("  the %s before: %s".formatted(survivorName, before));
        summary.add("  the %s after:  %s".formatted(survivorName, after));
    }

    private void runLoadBriefly() throws Exception {
        host.ask("await-progress");
        Thread.sleep(random.nextInt(100));
    }

    private void killTarget() throws Exception {
        target.kill();
        host.ask("await-paths", "RECONNECTING");
        withWritesInFlight += journal.hasUnansweredWrites() ? 1 : 0;
        compare();
        startTarget();
    }

    private void killHost() throws Exception {
        requireNoErrors();
        host.kill();
        withWritesInFlight += journal.hasUnansweredWrites() ? 1 : 0;
        startHost();
    }

    private void stopTarget() throws Exception {
        target.signal("STOP");
        host.ask("await-paths", "RECONNECTING");
        target.signal("CONT");
    }

    private void stopHost() throws Exception {
        long before = target.countLogged(EXPIRED);
        host.signal("STOP");
        target.until("the keep-alive timeout", () -> target.countLogged(EXPIRED) > before);
        host.signal("CONT");
    }

    private void startTarget() throws Exception {
        target = new ChildJvm(TargetProgram.class, directory);
        device = URI.create(target.ask("serve", directory.resolve("state"), file, listener));
        listener = URI.create(device.getScheme() + "://" + device.getAuthority());
    }

    private void startHost() throws Exception {
        host = new ChildJvm(HostProgram.class, directory);
        host.ask("open", journalFile, KEEP_ALIVE, device);
    }

    private void requireNoErrors() throws Exception {
        if (!host.ask("lost-caches").equals("0") || !host.ask("refused-as-full").equals("0")) {
            throw new AssertionError("the host was told of a lost cache or a full disk");
        }
    }

    /** Checks the backing file. A killed target's file lock is released only after its last write has ended. */
    private void compare() throws IOException {
        try (FileChannel channel = FileChannel.open(file)) {
            channel.lock(0, Long.MAX_VALUE, true);
            journal.compare(file);
        }
    }
}
