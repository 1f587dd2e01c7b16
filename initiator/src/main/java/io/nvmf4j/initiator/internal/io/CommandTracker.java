package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.jfr.FlightEvents.CommandWatch;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Opcode;
import org.jspecify.annotations.Nullable;

/** What a slot's command is for. Its link owns it. */
final class CommandTracker {
    final Slot slot;

    @Nullable
    IoRequest request;

    long startBytes;
    int lengthBytes;
    int attempts;
    int sentTick;

    /** Made when a recording first wants the slot's commands timed. */
    @Nullable
    CommandWatch watch;

    CommandTracker(Slot slot) {
        this.slot = slot;
    }

    /** Whether its command is a flush, either the caller's or the one that follows a durable write. */
    boolean isFlush() {
        return slot.command.opcode() == Opcode.FLUSH;
    }

    void end(int status) {
        request = null;
        if (watch != null) {
            watch.stop(slot.command, status);
        }
    }
}
