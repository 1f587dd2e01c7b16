package io.nvmf4j.core.transport;

import org.jspecify.annotations.Nullable;

/**
 * A host's slot, which chooses its command identifiers (CID). The low 12 bits of a CID are the slot's index. The high 4
 * bits count the slot's commands, so that a stale or repeated response is detected.
 */
public class HostSlot extends Slot {
    private static final int INDEX_BITS = 12;
    public static final int MAX_SLOTS = 1 << INDEX_BITS;

    /** Whether the command was sent and has no response yet. The transport sets and clears it. */
    public boolean outstanding;

    private int commandId;

    public HostSlot(int index) {
        super(index);
    }

    /** The slot whose outstanding command has this CID, which came from the target. Null if there is none. */
    public static <S extends HostSlot> @Nullable S findOutstanding(S[] slots, int commandId) {
        int index = commandId & MAX_SLOTS - 1;
        S slot = index < slots.length ? slots[index] : null;
        return slot != null && slot.outstanding && slot.commandId() == commandId ? slot : null;
    }

    /** Gives the command a new CID. It is never FFFFh, which stands for no command. */
    public final void assignCommandId() {
        int next = ((commandId >>> INDEX_BITS) + 1 << INDEX_BITS | index) & 0xFFFF;
        commandId = next == 0xFFFF ? index : next;
        command.id(commandId);
    }

    public final int commandId() {
        return commandId;
    }
}
