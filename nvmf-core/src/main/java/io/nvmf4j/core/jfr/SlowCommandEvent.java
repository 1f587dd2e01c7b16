package io.nvmf4j.core.jfr;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.nvm.Io;
import jdk.jfr.Category;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import jdk.jfr.Threshold;
import jdk.jfr.Unsigned;
import org.jspecify.annotations.Nullable;

@Name("io.nvmf4j.SlowCommand")
@Label("NVMe Slow Command")
@Description("An I/O command that took longer than the threshold")
@Category("nvmf4j")
@StackTrace(false)
@Threshold("20 ms")
final class SlowCommandEvent extends Event implements FlightEvents.CommandWatch {
    private static final SlowCommandEvent PROBE = new SlowCommandEvent();

    @Label("Role")
    @Nullable
    String role;

    @Label("Peer")
    @Nullable
    String peer;

    @Label("Controller Id")
    int controllerId;

    @Label("Queue Id")
    int queueId;

    @Label("Command Id")
    int commandId;

    @Label("Opcode")
    int opcode;

    @Label("Namespace Id")
    @Unsigned
    int nsid;

    @Label("First Block")
    @Unsigned
    long firstBlock;

    @Label("Block Count")
    int blockCount;

    @Label("Status")
    @Nullable
    String status;

    private transient boolean running;

    static boolean isWanted() {
        return PROBE.isEnabled();
    }

    static FlightEvents.CommandWatch watch(FlightEvents.End end, String peer, int controllerId, int queueId) {
        SlowCommandEvent event = new SlowCommandEvent();
        event.role = end.label;
        event.peer = peer;
        event.controllerId = controllerId;
        event.queueId = queueId;
        return event;
    }

    @Override
    public void start() {
        running = true;
        begin();
    }

    @Override
    public void stop(Command command, int outcome) {
        if (running) {
            running = false;
            end();
            if (shouldCommit()) {
                report(command, outcome);
            }
        }
    }

    private void report(Command command, int outcome) {
        commandId = command.id();
        opcode = command.opcode();
        nsid = command.nsid();
        boolean hasBlocks = switch (opcode) {
            case Opcode.READ, Opcode.WRITE, Opcode.COMPARE, Opcode.WRITE_ZEROES -> true;
            default -> false;
        };
        firstBlock = hasBlocks ? Io.firstBlock(command) : 0;
        blockCount = hasBlocks ? Io.blockCount(command) : 0;
        status = outcome == FlightEvents.UNANSWERED ? null : Status.describe(outcome);
        commit();
    }
}
