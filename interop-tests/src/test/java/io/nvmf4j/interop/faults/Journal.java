package io.nvmf4j.interop.faults;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;

/**
 * Records, for each block of a disk, the last version that was sent and the last that was acknowledged. It is a mapped
 * file, so it survives when the host is killed. Each block has one writer.
 *
 * <p>Every 8-byte word of a block encodes its version and its position. That distinguishes a torn write from wrong
 * data.
 */
final class Journal implements AutoCloseable {
    static final int BLOCK = 4096;
    static final int BLOCKS = 1024;
    static final int DISK_BYTES = BLOCKS * BLOCK;

    private static final int WORDS = BLOCK / Long.BYTES;

    private final Arena arena = Arena.ofShared();
    private final MemorySegment versions;

    /** A new journal stands for a disk of zeroes. */
    Journal(Path file) throws IOException {
        try (FileChannel channel = FileChannel.open(file, CREATE, READ, WRITE)) {
            versions = channel.map(FileChannel.MapMode.READ_WRITE, 0, 2L * BLOCKS * Long.BYTES, arena);
        }
    }

    /** Fills the data with the next version of these blocks. From now on, the disk may hold that version. */
    void begin(int firstBlock, MemorySegment data) {
        long[] words = new long[(int) data.byteSize() / Long.BYTES];
        for (int i = 0; i < words.length / WORDS; i++) {
            int block = firstBlock + i;
            long version = sent(block) + 1;
            versions.setAtIndex(JAVA_LONG, block, version);
            for (int word = 0; word < WORDS; word++) {
                words[i * WORDS + word] = word(version, block, word);
            }
        }
        data.copyFrom(MemorySegment.ofArray(words));
    }

    /** Records that the last write of these blocks completed. From now on, an older version is an error. */
    void acknowledge(int firstBlock, int count) {
        for (int block = firstBlock; block < firstBlock + count; block++) {
            versions.setAtIndex(JAVA_LONG, BLOCKS + block, sent(block));
        }
    }

    void check(int firstBlock, MemorySegment data) {
        long[] words = data.toArray(JAVA_LONG_UNALIGNED);
        for (int i = 0; i < words.length / WORDS; i++) {
            int block = firstBlock + i;
            long oldest = acknowledged(block);
            long newest = sent(block);
            for (int word = 0; word < WORDS; word++) {
                long found = words[i * WORDS + word];
                long version = found >>> 32;
                if (version < oldest || version > newest || found != word(version, block, word)) {
                    throw new AssertionError(
                            "wrong data: word %d of block %d is %016x, but its version must be %x to %x"
                                    .formatted(word, block, found, oldest, newest));
                }
            }
        }
    }

    /** Checks the whole backing file, to which nothing may be writing. */
    void compare(Path backingFile) throws IOException {
        byte[] bytes = Files.readAllBytes(backingFile);
        if (bytes.length != DISK_BYTES) {
            throw new AssertionError(backingFile + " has " + bytes.length + " bytes, not " + DISK_BYTES);
        }
        check(0, MemorySegment.ofArray(bytes));
    }

    boolean hasUnansweredWrites() {
        return IntStream.range(0, BLOCKS).anyMatch(block -> sent(block) != acknowledged(block));
    }

    /** How many versions were written, over all blocks. */
    long blockWrites() {
        return IntStream.range(0, BLOCKS).mapToLong(this::acknowledged).sum();
    }

    @Override
    public void close() {
        arena.close();
    }

    private long sent(int block) {
        return versions.getAtIndex(JAVA_LONG, block);
    }

    private long acknowledged(int block) {
        return versions.getAtIndex(JAVA_LONG, BLOCKS + block);
    }

    private static long word(long version, int block, int word) {
        return version == 0
                ? 0
                : version << 32 | (version << 32 | block * WORDS + word) * 0x9E37_79B9_7F4A_7C15L >>> 32;
    }
}
