package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.proto.Wire;
import java.util.Arrays;
import java.util.Random;

/** Data that follows from a number, which tests put in the command so that either end can check it. */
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
