package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/**
 * The data that one run writes and checks. Each 512 bytes begin with their offset on the device, the run, and the pass,
 * which counts the writes to that place. The rest follows from those. So a wrong read shows whose data it returned.
 */
public record DataPattern(int run) {
    private static final int SECTOR_BYTES = 512;
    private static final int HEADER_BYTES = 2 * Long.BYTES;
    private static final long UNTOUCHED = 0xA5A5_A5A5_A5A5_A5A5L;

    public static DataPattern ofNewRun() {
        return new DataPattern(new SplittableRandom().nextInt());
    }

    /** Prepares a read. The buffer may still hold the expected data, which would hide a read that transferred nothing. */
    public static void clear(MemorySegment data) {
        data.fill((byte) UNTOUCHED);
    }

    public void fill(MemorySegment data, long offsetBytes, int pass) {
        long stamp = stamp(pass);
        for (long sector = 0; sector < data.byteSize(); sector += SECTOR_BYTES) {
            long seed = seed(offsetBytes + sector, stamp);
            data.set(JAVA_LONG, sector, offsetBytes + sector);
            data.set(JAVA_LONG, sector + Long.BYTES, stamp);
            for (int at = HEADER_BYTES; at < SECTOR_BYTES; at += Long.BYTES) {
                data.set(JAVA_LONG, sector + at, word(seed, at));
            }
        }
    }

    /** Says where and how the data differs from what {@link #fill} makes, or returns null if it does not. */
    public @Nullable String difference(MemorySegment data, long offsetBytes, int pass) {
        for (long sector = 0; sector < data.byteSize(); sector += SECTOR_BYTES) {
            int at = firstDifference(data, sector, offsetBytes + sector, stamp(pass));
            if (at >= 0) {
                return "at offset " + (offsetBytes + sector + at - at % HEADER_BYTES) + " "
                        + describe(data, sector, at, offsetBytes + sector, pass);
            }
        }
        return null;
    }

    private String describe(MemorySegment data, long sector, int at, long offsetBytes, int pass) {
        long foundOffset = data.get(JAVA_LONG, sector);
        long foundStamp = data.get(JAVA_LONG, sector + Long.BYTES);
        if (firstDifference(data, sector, foundOffset, foundStamp) >= 0) {
            long found = data.get(JAVA_LONG, sector + at);
            return found == UNTOUCHED
                    ? "the read left the buffer as it was"
                    : found == 0 && data.get(JAVA_LONG, sector + SECTOR_BYTES - Long.BYTES) == 0
                            ? "it has zeroes"
                            : "it has corrupt or foreign data, 0x" + Long.toHexString(found);
        } else if (foundOffset != offsetBytes) {
            return "it has misplaced data, which was written to offset " + foundOffset;
        } else if (foundStamp >> Integer.SIZE != run) {
            return "it has the data of another run";
        }
        return "it has stale data, of pass " + (int) foundStamp + " in place of pass " + pass;
    }

    /** The position within the sector, or -1. */
    private static int firstDifference(MemorySegment data, long sector, long offsetBytes, long stamp) {
        if (data.get(JAVA_LONG, sector) != offsetBytes) {
            return 0;
        } else if (data.get(JAVA_LONG, sector + Long.BYTES) != stamp) {
            return Long.BYTES;
        }
        long seed = seed(offsetBytes, stamp);
        for (int at = HEADER_BYTES; at < SECTOR_BYTES; at += Long.BYTES) {
            if (data.get(JAVA_LONG, sector + at) != word(seed, at)) {
                return at;
            }
        }
        return -1;
    }

    private long stamp(int pass) {
        return (long) run << Integer.SIZE | Integer.toUnsignedLong(pass);
    }

    private static long seed(long offsetBytes, long stamp) {
        return PerfTask.mix(PerfTask.mix(stamp) + offsetBytes);
    }

    private static long word(long seed, int atBytes) {
        return seed + atBytes * PerfTask.GOLDEN;
    }
}
