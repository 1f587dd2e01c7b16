package io.nvmf4j.core.transport;

/** A host's command ids: a generation above the slot's index, so that a stale or repeated response is noticed. */
public final class CommandIds {
    private static final int INDEX_BITS = 12;

    public static final int MAX_SLOTS = 1 << INDEX_BITS;

    private CommandIds() {}

    /** The id that follows a slot's last one. It is never 0xFFFF, which stands for no command. */
    public static int next(int lastId, int slotIndex) {
        int id = ((lastId >>> INDEX_BITS) + 1 << INDEX_BITS | slotIndex) & 0xFFFF;
        return id == 0xFFFF ? slotIndex : id;
    }

    public static int slotIndex(int id) {
        return id & MAX_SLOTS - 1;
    }
}
