package io.nvmf4j.initiator.internal.model;

/** What an operation does. */
public enum IoType {
    READ("read", false),
    WRITE("write", true),
    WRITE_DURABLY("durable write", true),
    FLUSH("flush", false),
    DISCARD("discard", true),
    WRITE_ZEROES("zeroing", true),
    COMPARE("compare", false),
    /** Its length is that of its memory: the expected data, and then as much to replace it. */
    COMPARE_AND_WRITE("compare-and-write", true),
    COPY("copy", true),
    RESERVE("reservation command", true),
    /** Its length is that of its memory. */
    REPORT_RESERVATIONS("reservation report", false);

    public final String label;

    /** Whether it changes the device, so that a stray copy of its command could do harm. */
    public final boolean mutates;

    IoType(String label, boolean mutates) {
        this.label = label;
        this.mutates = mutates;
    }

    /** Whether the target's data goes to the caller's memory. */
    public boolean fillsMemory() {
        return this == READ || this == REPORT_RESERVATIONS;
    }

    boolean compares() {
        return this == COMPARE || this == COMPARE_AND_WRITE;
    }

    /** Whether it is about a range of the device, and so has nothing to do if that is empty. */
    public boolean hasRange() {
        return this != FLUSH && this != RESERVE && this != REPORT_RESERVATIONS;
    }

    /** False if a second try could fail because of the first, or undo what another host did in between. */
    public boolean isRepeatable() {
        return this != COMPARE_AND_WRITE && this != RESERVE;
    }

    /** How much of the device an operation of this length covers. */
    public long rangeBytes(long lengthBytes) {
        return this == COMPARE_AND_WRITE ? lengthBytes / 2 : this == REPORT_RESERVATIONS ? 0 : lengthBytes;
    }
}
