package io.nvmf4j.interop.fuzz;

import java.io.ByteArrayOutputStream;
import java.util.Arrays;

/** Reads a fuzzer's input. Any bytes are valid, and past the end there are zeroes. */
final class Input {
    private static final int MAX_RUN_BYTES = 255;

    private final byte[] bytes;
    private int at;

    Input(byte[] bytes) {
        this.bytes = bytes;
    }

    boolean hasMore() {
        return at < bytes.length;
    }

    int u8() {
        return hasMore() ? Byte.toUnsignedInt(bytes[at++]) : 0;
    }

    int u16() {
        return u8() | u8() << 8;
    }

    <T> T oneOf(T[] choices) {
        return choices[u8() % choices.length];
    }

    byte[] bytes(int count) {
        byte[] taken = Arrays.copyOfRange(bytes, at, at + count);
        at = Math.min(at + count, bytes.length);
        return taken;
    }

    /** A length, and the runs of bytes that are not zero, so that few mutations are spent on reserved fields. */
    byte[] sparse() {
        byte[] data = new byte[u16()];
        for (int runs = u8() % 8; runs > 0; runs--) {
            int offset = Math.min(u16(), data.length);
            byte[] run = bytes(u8());
            System.arraycopy(run, 0, data, offset, Math.min(run.length, data.length - offset));
        }
        return data;
    }

    /** Writes what {@link Input} reads. */
    static final class Writer {
        private final ByteArrayOutputStream out = new ByteArrayOutputStream();

        Writer u8(int value) {
            out.write(value);
            return this;
        }

        Writer u16(int value) {
            return u8(value).u8(value >> 8);
        }

        Writer bytes(byte[] data) {
            out.writeBytes(data);
            return this;
        }

        Writer sparse(byte[] data) {
            Writer runs = new Writer();
            int count = 0;
            for (int start = 0; start < data.length; start++) {
                if (data[start] != 0) {
                    int end = start + 1;
                    for (int i = end; i < Math.min(data.length, start + MAX_RUN_BYTES) && i < end + 16; i++) {
                        end = data[i] == 0 ? end : i + 1;
                    }
                    runs.u16(start).u8(end - start).bytes(Arrays.copyOfRange(data, start, end));
                    count++;
                    start = end - 1;
                }
            }
            return u16(data.length).u8(count).bytes(runs.toBytes());
        }

        byte[] toBytes() {
            return out.toByteArray();
        }
    }
}
