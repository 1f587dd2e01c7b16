package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.proto.Wire;
import java.util.Arrays;
import java.util.Random;

/** Data generated from a number. Tests put the number in the command, so that either end can check the data. */
final class Pattern {
    private Pattern() {}

    static byte[] of(long key, int lengthBytes) {
        byte[] bytes = new byte[lengthBytes];
        new Random(key).nextBytes(bytes);
        return bytes;
    }

    static void fill(Span data, long key) {
        data.slice().asByteBuffer().put(of(key, data.lengthBytes()));
    }

    static boolean holds(Span data, long key) {
        return Arrays.equals(data.slice().toArray(Wire.U8), of(key, data.lengthBytes()));
    }
}
