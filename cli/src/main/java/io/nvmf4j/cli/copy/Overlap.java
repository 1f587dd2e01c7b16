package io.nvmf4j.cli.copy;

import java.io.IOException;
import java.util.Arrays;

/**
 * Refuses a copy whose two ends are the same storage, which would overwrite its own input.
 *
 * <p>Names cannot tell: another vendor's target says nothing of its file, and a moved disk may keep its UUID. So if both ends
 * hold the same bytes where the copy would begin to write, it changes one of them for a moment and looks at the source.
 */
final class Overlap {
    /** The smallest block. */
    static final int SAMPLE_BYTES = 512;

    /** In place of a sample, from an end that cannot give one. */
    static final byte[] NONE = {};

    private Overlap() {}

    static void refuse(Source source, Sink sink) throws IOException {
        long position = sink.startBytes();
        byte[] original = source.sample(position);
        if (original.length == 0 || !Arrays.equals(original, sink.sample())) {
            return;
        }
        byte[] marked = original.clone();
        marked[0] = (byte) ~marked[0];
        boolean shared;
        try {
            sink.replaceSample(marked);
            shared = Arrays.equals(source.sample(position), marked);
        } finally {
            sink.replaceSample(original);
        }
        if (shared) {
            throw new IOException(source + " and " + sink + " are the same storage, so the copy would overwrite its"
                    + " own input: nothing was copied. To move data within a disk, go through another file");
        }
    }
}
