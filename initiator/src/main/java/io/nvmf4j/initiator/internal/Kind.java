package io.nvmf4j.initiator.internal;

/** What an operation does. */
enum Kind {
    READ("read", false),
    WRITE("write", true),
    WRITE_DURABLY("durable write", true),
    FLUSH("flush", false),
    DISCARD("discard", true),
    WRITE_ZEROES("zeroing", true);

    final String label;

    /** Whether it changes the device, so that a stray copy of its command could do harm. */
    final boolean mutates;

    Kind(String label, boolean mutates) {
        this.label = label;
        this.mutates = mutates;
    }
}
