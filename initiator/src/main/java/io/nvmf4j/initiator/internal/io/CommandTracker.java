package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.jfr.FlightEvents.CommandWatch;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Opcode;
import org.jspecify.annotations.Nullable;

/** Says which part of which request a slot's command serves. Its queue pair owns it. */
final class CommandTracker {
    final Slot slot;

    @Nullable
    IoRequest request;

    long startBytes;
    int lengthBytes;
    int attempts;
    int sentTick;

    /** Created when a Flight Recorder recording first asks for the times of commands. */
    @Nullable
    CommandWatch watch;

    CommandTracker(Slot slot) {
        this.slot = slot;
    }

    /** Whether the command is a Flush, either the caller's or the one that follows a durable write. */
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
