package io.nvmf4j.cli.copy;

import static java.nio.file.StandardOpenOption.READ;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.OpenOption;
import java.nio.file.Path;

/** Reads the samples of {@link SameStorageCheck} from a file or a local block device. */
final class FileSample {
    /** A multiple of every block size that direct I/O is likely to ask for. */
    private static final int DIRECT_BYTES = 64 << 10;

    private FileSample() {}

    /**
     * Uses direct I/O where possible. The page cache of a network disk does not show what was written to its target by
     * another route.
     */
    static byte[] readDirectly(Path path, FileChannel cached, long positionBytes) {
        try (FileChannel direct = FileChannel.open(path, READ, direct())) {
            int within = (int) (positionBytes % DIRECT_BYTES);
            ByteBuffer buffer = ByteBuffer.allocateDirect(2 * DIRECT_BYTES).alignedSlice(DIRECT_BYTES);
            direct.read(buffer, positionBytes - within);
            return cut(buffer, within);
        } catch (IOException | UnsupportedOperationException | ReflectiveOperationException noDirectIo) {
            return read(cached, positionBytes);
        }
    }

    static byte[] read(FileChannel file, long positionBytes) {
        try {
            ByteBuffer buffer = ByteBuffer.allocate(SameStorageCheck.SAMPLE_BYTES);
            file.read(buffer, positionBytes);
            return cut(buffer, 0);
        } catch (IOException unreadable) {
            return SameStorageCheck.NONE;
        }
    }

    /** Finds the option by reflection, because the compiler warns of any direct use of its class. */
    private static OpenOption direct() throws ReflectiveOperationException {
        return (OpenOption) Class.forName("com.sun.nio.file.ExtendedOpenOption")
                .getField("DIRECT")
                .get(null);
    }

    private static byte[] cut(ByteBuffer filled, int from) {
        if (filled.position() < from + SameStorageCheck.SAMPLE_BYTES) {
            return SameStorageCheck.NONE;
        }
        byte[] sample = new byte[SameStorageCheck.SAMPLE_BYTES];
        filled.get(from, sample);
        return sample;
    }
}
