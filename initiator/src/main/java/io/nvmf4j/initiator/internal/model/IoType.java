package io.nvmf4j.initiator.internal.model;

/** What a request does. */
public enum IoType {
    READ("read", false),
    WRITE("write", true),
    WRITE_DURABLY("durable write", true),
    FLUSH("flush", false),
    DISCARD("discard", true),
    WRITE_ZEROES("zeroing", true),
    COMPARE("compare", false),
    /** The request's length is that of its memory, which holds the expected data and then its replacement. */
    COMPARE_AND_WRITE("compare-and-write", true),
    COPY("copy", true),
    RESERVE("reservation command", true),
    /** The request's length is that of its memory. */
    REPORT_RESERVATIONS("reservation report", false);

    public final String label;

    /** Whether it changes the device, so that a late or repeated command could do harm. */
    public final boolean mutates;

    IoType(String label, boolean mutates) {
        this.label = label;
        this.mutates = mutates;
    }

    /** Whether data moves from the target into the caller's memory. */
    public boolean fillsMemory() {
        return this == READ || this == REPORT_RESERVATIONS;
    }

    boolean compares() {
        return this == COMPARE || this == COMPARE_AND_WRITE;
    }

    /** Whether it applies to a range of the device, and so has nothing to do if that range is empty. */
    public boolean hasRange() {
        return this != FLUSH && this != RESERVE && this != REPORT_RESERVATIONS;
    }

    /** False if a second attempt could fail because of the first, or undo what another host did in between. */
    public boolean isRepeatable() {
        return this != COMPARE_AND_WRITE && this != RESERVE;
    }

    /** How many bytes of the device a request of this length covers. */
    public long rangeBytes(long lengthBytes) {
        return this == COMPARE_AND_WRITE ? lengthBytes / 2 : this == REPORT_RESERVATIONS ? 0 : lengthBytes;
    }
}
