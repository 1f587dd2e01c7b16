package io.nvmf4j.tcp;

/** A bounded first-in first-out line of slot indexes. One thread owns it. */
final class Fifo {
    private final int[] items;
    private int head;
    private int tail;

    Fifo(int capacity) {
        items = new int[Integer.highestOneBit(capacity) << 1];
    }

    boolean isEmpty() {
        return head == tail;
    }

    void add(int item) {
        items[tail++ & items.length - 1] = item;
    }

    int first() {
        return items[head & items.length - 1];
    }

    int remove() {
        return items[head++ & items.length - 1];
    }
}
