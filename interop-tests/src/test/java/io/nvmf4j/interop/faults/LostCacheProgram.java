package io.nvmf4j.interop.faults;

import static io.nvmf4j.interop.faults.Journal.BLOCK;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CountDownLatch;

/**
 * The hosts of {@link FilesystemShutdownTest}, three on each disk, and its restarted target. The test controls it by
 * {@link LineProtocol}.
 */
final class LostCacheProgram {
    private static final int OWN_BLOCKS = 64;
    private static final int FLUSHED_ROUNDS = 48;
    private static final int UNFLUSHED_ROUNDS = 8;
    private static final Options OPTIONS = Options.builder()
            .keepAliveTimeout(Duration.ofMinutes(2))
            .connectTimeout(Duration.ofMinutes(1))
            .controllerLossTimeout(Duration.ofMinutes(10))
            .reconnectDelay(Duration.ofSeconds(1))
            .ioQueues(1)
            .build();

    /** One writes until the disk fails, one stops with unflushed writes, and one stops after a flush. */
    private record Disk(Writer busy, Writer idle, Writer flushed, Thread load) {}

    private final TargetProgram target = new TargetProgram();
    private final List<Disk> disks = new ArrayList<>();

    public static void main(String[] arguments) {
        LineProtocol.serve(new LostCacheProgram()::run);
    }

    private Object run(String verb, List<String> words) throws Exception {
        switch (verb) {
            case "load" -> {
                for (String uri : words) {
                    disks.add(load(URI.create(uri)));
                }
            }
            case "await-failures" -> {
                for (Disk disk : disks) {
                    disk.load().join();
                }
            }
            case "verify" -> {
                List<List<String>> outcomes = new ArrayList<>();
                for (Disk disk : disks) {
                    outcomes.add(List.of(
                            "busy: " + disk.busy().verify(),
                            "idle: " + disk.idle().verify() + (disk.idle().lostWrites() ? " of a real loss" : ""),
                            "flushed: " + disk.flushed().verify()));
                }
                return outcomes;
            }
            default -> target.run(verb, words);
        }
        return "";
    }

    /**
     * Starts the three hosts of a disk. A flush by any of them writes the filesystem's log for all, so every flush
     * comes before the writes that are to be lost.
     */
    private Disk load(URI uri) throws IOException, InterruptedException {
        Journal acknowledged = new Journal(Path.of(disks.size() + ".acknowledged"));
        Journal durable = new Journal(Path.of(disks.size() + ".durable"));
        List<Writer> writers = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            writers.add(new Writer(BlockDevice.open(uri, OPTIONS), i * OWN_BLOCKS, acknowledged, durable));
        }
        for (int round = 1; round <= FLUSHED_ROUNDS; round++) {
            for (Writer writer : writers) {
                writer.write(round % 7 == 0);
                if (round % 16 == 0) {
                    writer.flush();
                }
            }
        }
        for (int round = 0; round < UNFLUSHED_ROUNDS; round++) {
            writers.get(1).write(false);
        }
        CountDownLatch begun = new CountDownLatch(UNFLUSHED_ROUNDS);
        Thread load = Thread.ofPlatform().start(() -> {
            try {
                while (true) {
                    writers.getFirst().write(false);
                    begun.countDown();
                }
            } catch (CommandFailedException _) {
                // The filesystem has been shut down.
            } catch (IOException | RuntimeException | AssertionError e) {
                LineProtocol.fail(e);
            }
        });
        begun.await();
        return new Disk(writers.get(0), writers.get(1), writers.get(2), load);
    }

    /**
     * A host that writes its own blocks. One journal records the acknowledged writes, and the other the durable ones.
     */
    private static final class Writer {
        private final BlockDevice device;
        private final int firstBlock;
        private final Journal acknowledged;
        private final Journal durable;
        private final SplittableRandom random;
        private final MemorySegment data = MemorySegment.ofArray(new byte[BLOCK]);

        Writer(BlockDevice device, int firstBlock, Journal acknowledged, Journal durable) {
            this.device = device;
            this.firstBlock = firstBlock;
            this.acknowledged = acknowledged;
            this.durable = durable;
            this.random = new SplittableRandom(firstBlock);
        }

        void write(boolean durably) throws IOException {
            int block = firstBlock + random.nextInt(OWN_BLOCKS);
            long offset = (long) block * BLOCK;
            device.read(offset, data);
            acknowledged.check(block, data);
            acknowledged.begin(block, data);
            durable.begin(block, data);
            if (durably) {
                device.writeDurably(offset, data);
                durable.acknowledge(block, 1);
            } else {
                device.write(offset, data);
            }
            acknowledged.acknowledge(block, 1);
        }

        void flush() throws IOException {
            device.flush();
            durable.acknowledge(firstBlock, OWN_BLOCKS);
        }

        /** Fails if anything durable is gone, and says whether a flush reported a lost cache. */
        String verify() throws IOException {
            durable.check(firstBlock, readAll());
            try {
                device.flush();
                return "not told";
            } catch (CacheLostException _) {
                device.acknowledgeCacheLoss();
                device.flush();
                return "told";
            }
        }

        boolean lostWrites() throws IOException {
            MemorySegment found = readAll();
            try {
                acknowledged.check(firstBlock, found);
                return false;
            } catch (AssertionError _) {
                return true;
            }
        }

        private MemorySegment readAll() throws IOException {
            MemorySegment all = MemorySegment.ofArray(new byte[OWN_BLOCKS * BLOCK]);
            device.read((long) firstBlock * BLOCK, all);
            return all;
        }
    }
}
