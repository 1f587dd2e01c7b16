package io.nvmf4j.core.collect;

/** A first-in, first-out queue of ints in a ring. The caller keeps within the capacity, and removes only what it added. */
public final class IntQueue {
    private final int[] items;
    private int head;
    private int tail;

    public IntQueue(int capacity) {
        items = new int[Integer.highestOneBit(capacity) << 1];
    }

    public boolean isEmpty() {
        return head == tail;
    }

    public void add(int item) {
        items[tail++ & items.length - 1] = item;
    }

    public int peek() {
        return items[head & items.length - 1];
    }

    public int remove() {
        return items[head++ & items.length - 1];
    }
}
