package io.nvmf4j.cli.copy;

import java.io.IOException;
import java.util.Arrays;

/**
 * Refuses a copy whose source and sink are the same storage, because it would overwrite its own input.
 *
 * <p>Names and identifiers cannot show this: another vendor's target does not name its file, and a copied disk may keep
 * its UUID. So the check reads a sample from both ends, where the copy would begin to write. If the samples are equal,
 * it changes one byte through the sink, looks for the change through the source, and restores the byte.
 */
final class SameStorageCheck {
    /** The smallest logical block size. */
    static final int SAMPLE_BYTES = 512;

    /** Returned by a source or sink that cannot give a sample. */
    static final byte[] NONE = {};

    private SameStorageCheck() {}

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
