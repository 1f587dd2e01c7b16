package io.nvmf4j.core.trace;

import static io.nvmf4j.core.memory.Region.PAGE_BYTES;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;

/**
 * A pcapng file of bounded size. Each of its sections can be read without the earlier ones. The file only grows, or is
 * replaced atomically by a copy of its later half, so it stays readable if the process dies. One thread at a time owns
 * it.
 */
final class TraceFile implements Closeable {
    private static final byte[] SECTION_START = Pcapng.sectionStart();
    private static final Set<Integer> BLOCK_TYPES =
            Set.of(Pcapng.SECTION, Pcapng.INTERFACE, Pcapng.PACKET, Pcapng.FILLER);
    private static final int SECTIONS = 4;

    private final Path path;
    private final Path spare;
    private final long maxBytes;
    private final List<Long> sectionOffsets = new ArrayList<>();
    private final ByteBuffer batch = ByteBuffer.allocateDirect(256 << 10);
    private LockedFile locked;
    private long sizeBytes;

    private TraceFile(Path path, long maxBytes, LockedFile locked) {
        this.path = path;
        this.spare = path.resolveSibling("." + path.getFileName() + ".tmp");
        this.maxBytes = maxBytes;
        this.locked = locked;
    }

    /**
     * Creates the file, or appends a new section to an existing trace. Any other file is refused and left unchanged.
     */
    static TraceFile open(Path path, long maxBytes) throws IOException {
        if (Files.exists(path) && !Files.isRegularFile(path)) {
            throw new IOException("it is not a regular file: choose another name");
        }
        TraceFile file = new TraceFile(path, maxBytes, LockedFile.open(path, CREATE));
        try {
            file.findSections();
            if (!Files.isWritable(file.spare.getParent())) {
                throw new IOException("its directory is not writable, which bounding its size needs: choose another");
            }
            file.locked.channel.truncate(file.sizeBytes);
            file.beginSection();
            return file;
        } catch (IOException | RuntimeException e) {
            file.close();
            throw e;
        }
    }

    /** How many more bytes fit in the current section. */
    long roomBytes() {
        return maxBytes / SECTIONS - (sizeBytes + batch.position() - sectionOffsets.getLast());
    }

    /** Buffers one block. No block crosses a page boundary, because that is where a killed write stops. */
    void add(ByteBuffer block) throws IOException {
        if (batch.remaining() < 2 * PAGE_BYTES) {
            flush();
        }
        int leftBytes = pageRoomBytes() - block.remaining();
        if (leftBytes != 0 && leftBytes < Pcapng.MIN_BLOCK_BYTES) {
            fillPage();
        }
        batch.put(block);
    }

    /** Writes the buffered blocks. If that fails, the file is truncated to its earlier size. */
    void flush() throws IOException {
        batch.flip();
        try {
            while (batch.hasRemaining()) {
                locked.channel.write(batch, sizeBytes + batch.position());
            }
        } catch (IOException e) {
            locked.channel.truncate(sizeBytes);
            throw e;
        }
        sizeBytes += batch.limit();
        batch.clear();
    }

    /** A section starts on a page boundary, so dropping earlier sections keeps each block within its page. */
    void beginSection() throws IOException {
        flush();
        fillPage();
        flush();
        if (sizeBytes + maxBytes / SECTIONS > maxBytes) {
            keepFrom(sectionOffsets.stream()
                    .filter(offset -> sizeBytes - offset <= maxBytes / 2)
                    .findFirst()
                    .orElse(sizeBytes));
        }
        sectionOffsets.add(sizeBytes);
        batch.put(SECTION_START);
        flush();
    }

    @Override
    public void close() throws IOException {
        locked.close();
    }

    private int pageRoomBytes() {
        return PAGE_BYTES - (int) ((sizeBytes + batch.position()) % PAGE_BYTES);
    }

    private void fillPage() {
        int roomBytes = pageRoomBytes();
        if (roomBytes >= Pcapng.MIN_BLOCK_BYTES && roomBytes < PAGE_BYTES) {
            Pcapng.filler(batch, roomBytes);
        }
    }

    private void keepFrom(long offsetBytes) throws IOException {
        if (isLeftover(spare)) {
            Files.delete(spare);
        }
        LockedFile next = LockedFile.open(spare, CREATE_NEW);
        try {
            requireName();
            Files.setPosixFilePermissions(spare, Files.getPosixFilePermissions(path));
            for (long at = offsetBytes; at < sizeBytes; ) {
                long movedBytes = locked.channel.transferTo(at, sizeBytes - at, next.channel);
                if (movedBytes == 0) {
                    throw new IOException("something else has shortened it");
                }
                at += movedBytes;
            }
            requireName();
            Files.move(spare, path, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException | RuntimeException e) {
            next.close();
            Files.deleteIfExists(spare);
            throw e;
        }
        locked.close();
        locked = next;
        sizeBytes -= offsetBytes;
        sectionOffsets.removeIf(offset -> offset < offsetBytes);
        sectionOffsets.replaceAll(offset -> offset - offsetBytes);
    }

    /** If another file now has our path, it must not be replaced. */
    private void requireName() throws IOException {
        if (!locked.isAt(path)) {
            throw new IOException("it was moved, removed or replaced");
        }
    }

    /** Whether the file is an unfinished copy that a killed process left behind. */
    private static boolean isLeftover(Path file) throws IOException {
        if (!Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS)) {
            return false;
        }
        try (InputStream in = Files.newInputStream(file)) {
            byte[] start = in.readNBytes(SECTION_START.length);
            return start.length == 0 || Arrays.equals(start, SECTION_START);
        }
    }

    /**
     * Checks every block, because a disk image may happen to begin with a trace. The only fault that is tolerated is a
     * truncated last block, which is left out of the size.
     */
    private void findSections() throws IOException {
        long fileBytes = locked.channel.size();
        ByteBuffer start = ByteBuffer.allocate(SECTION_START.length);
        locked.channel.read(start, 0);
        if (fileBytes != 0 && !Arrays.equals(start.array(), SECTION_START)) {
            throw notATrace();
        }
        // The stream is not closed, because that would close the channel.
        DataInputStream in =
                new DataInputStream(new BufferedInputStream(Channels.newInputStream(locked.channel), 1 << 16));
        while (fileBytes - sizeBytes >= 2 * Integer.BYTES) {
            int type = in.readInt();
            int blockBytes = in.readInt();
            if (!BLOCK_TYPES.contains(type)
                    || blockBytes < Pcapng.MIN_BLOCK_BYTES
                    || blockBytes > Pcapng.MAX_BLOCK_BYTES) {
                throw notATrace();
            } else if (blockBytes > fileBytes - sizeBytes) {
                return;
            }
            in.skipNBytes(blockBytes - Pcapng.MIN_BLOCK_BYTES);
            if (in.readInt() != blockBytes) {
                throw notATrace();
            } else if (type == Pcapng.SECTION) {
                sectionOffsets.add(sizeBytes);
            }
            sizeBytes += blockBytes;
        }
    }

    private static IOException notATrace() {
        return new IOException("it holds something other than an nvmf4j trace: choose another name, or remove it");
    }
}
