package io.nvmf4j.core.collect;

import java.util.Arrays;

/** A free list of indexes. The index that was freed last is reused first, because its memory is likely to be cached. */
public final class IntStack {
    private final int[] items;
    private int size;

    private IntStack(int count) {
        items = new int[count];
        size = count;
        Arrays.setAll(items, i -> count - 1 - i);
    }

    /** A full stack of the indexes below {@code count}, with 0 on top. */
    public static IntStack ofIndexes(int count) {
        return new IntStack(count);
    }

    public int size() {
        return size;
    }

    public boolean isEmpty() {
        return size == 0;
    }

    public void push(int item) {
        items[size++] = item;
    }

    public int peek() {
        return items[size - 1];
    }

    public int pop() {
        return items[--size];
    }
}
