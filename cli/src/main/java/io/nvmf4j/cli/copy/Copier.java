package io.nvmf4j.cli.copy;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.LongConsumer;

/** Moves bytes from a source to a sink on the calling thread. A device at either end queues its own I/O. */
final class Copier {
    private Copier() {}

    /** Returns the number of bytes copied, once they are durable. */
    static long copy(Source source, Sink sink, LongConsumer progress) throws IOException {
        long roomBytes = sink.capacityBytes();
        if (source.sizeBytes() > roomBytes) {
            throw new IOException("the input has " + source.sizeBytes() + " bytes, and " + sink + " has room for "
                    + roomBytes + ": nothing was written. Use a larger device, or copy a part with --length");
        }
        SameStorageCheck.refuse(source, sink);
        sink.begin();
        long copiedBytes = 0;
        for (ByteBuffer data = source.next(); data.hasRemaining(); data = source.next()) {
            if (data.remaining() > roomBytes - copiedBytes) {
                sink.write(data.limit(data.position() + (int) (roomBytes - copiedBytes)));
                sink.finish();
                throw new IOException("the input is longer than " + sink + ", which now holds its first " + roomBytes
                        + " bytes. Use a larger device, or copy a part with --length");
            }
            copiedBytes += data.remaining();
            sink.write(data);
            progress.accept(copiedBytes);
        }
        sink.finish();
        return copiedBytes;
    }
}
