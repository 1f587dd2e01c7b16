package io.nvmf4j.core.trace;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import org.jspecify.annotations.Nullable;

/**
 * Carries records from any thread to the one that writes a trace, in order. Adding takes no lock, allocates nothing and
 * never waits: a full ring loses its oldest record.
 */
final class TraceRing {
    enum Kind {
        COMMAND,
        RESPONSE,
        NOTE
    }

    /** A record, in the ring or copied out of it. */
    static final class Entry {
        /** A command, or a completion in its first bytes. */
        final MemorySegment capsule;

        Kind kind = Kind.NOTE;
        long nanoTime;
        String note = "";

        @Nullable
        QueueTrace queue;

        Entry(MemorySegment capsule) {
            this.capsule = capsule;
        }
    }

    private static final long NO_ROOM = -1;

    private final Entry[] entries;

    /** For each entry, one more than the position of the last record that was completed in it. */
    private final AtomicLongArray published;

    private final AtomicLong head = new AtomicLong();
    private final AtomicLong tail = new AtomicLong();
    private final AtomicLong lost = new AtomicLong();

    /** The capacity is a power of two. */
    TraceRing(int capacity) {
        MemorySegment capsules = Arena.ofAuto().allocate((long) capacity * Command.BYTES, Command.BYTES);
        this.entries = new Entry[capacity];
        this.published = new AtomicLongArray(capacity);
        for (int i = 0; i < capacity; i++) {
            entries[i] = new Entry(capsules.asSlice((long) i * Command.BYTES, Command.BYTES));
        }
    }

    void add(QueueTrace queue, Command command) {
        long position = claim();
        if (position != NO_ROOM) {
            command.writeTo(entries[index(position)].capsule, 0);
            publish(position, queue, Kind.COMMAND);
        }
    }

    void add(QueueTrace queue, Completion completion) {
        long position = claim();
        if (position != NO_ROOM) {
            completion.writeTo(entries[index(position)].capsule, 0);
            publish(position, queue, Kind.RESPONSE);
        }
    }

    void add(QueueTrace queue, String note) {
        long position = claim();
        if (position != NO_ROOM) {
            entries[index(position)].note = note;
            publish(position, queue, Kind.NOTE);
        }
    }

    /** Copies out the oldest record, if there is one. It tries again if a producer reused the entry during the copy. */
    boolean take(Entry into) {
        for (long position = head.get(); isPublished(position) || position != head.get(); position = head.get()) {
            Entry entry = entries[index(position)];
            boolean whole = isPublished(position);
            into.capsule.copyFrom(entry.capsule);
            into.kind = entry.kind;
            into.nanoTime = entry.nanoTime;
            into.note = entry.note;
            into.queue = entry.queue;
            if (whole && head.compareAndSet(position, position + 1)) {
                return true;
            }
        }
        return false;
    }

    /** How many records were lost since the last call. */
    long takeLost() {
        return lost.get() == 0 ? 0 : lost.getAndSet(0);
    }

    private long claim() {
        while (true) {
            long position = tail.get();
            long oldest = head.get();
            if (position - oldest < entries.length) {
                if (tail.compareAndSet(position, position + 1)) {
                    return position;
                }
            } else if (isPublished(oldest)) {
                if (head.compareAndSet(oldest, oldest + 1)) {
                    lost.incrementAndGet();
                }
            } else if (head.get() == oldest) {
                lost.incrementAndGet(); // A thread that stalled for a whole lap is still writing there.
                return NO_ROOM;
            }
        }
    }

    private void publish(long position, QueueTrace queue, Kind kind) {
        Entry entry = entries[index(position)];
        entry.queue = queue;
        entry.kind = kind;
        entry.nanoTime = System.nanoTime();
        published.setRelease(index(position), position + 1);
    }

    private boolean isPublished(long position) {
        return published.get(index(position)) == position + 1;
    }

    private int index(long position) {
        return (int) position & entries.length - 1;
    }
}
