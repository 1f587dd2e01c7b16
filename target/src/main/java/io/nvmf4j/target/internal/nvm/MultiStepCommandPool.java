package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Status;
import io.nvmf4j.target.internal.queue.TargetRequest;
import io.nvmf4j.target.internal.queue.WaitQueue;
import java.io.IOException;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Runs one namespace's Compare, Compare-and-Write and Copy commands on one poll group, whose reactor owns it. They read
 * into scratch buffers of their own, because a command that held one pool buffer and waited for a second could
 * deadlock.
 */
final class MultiStepCommandPool implements WaitQueue {
    static final int SCRATCH_BYTES = 128 << 10;

    private static final int COUNT = 16;

    private final NamespaceChannel channel;
    private final ArrayDeque<NvmRequest> waiting = new ArrayDeque<>(1);
    private final @Nullable MultiStepCommand[] compares = new MultiStepCommand[COUNT];
    private final @Nullable MultiStepCommand[] copies = new MultiStepCommand[COUNT];
    private @Nullable Region memory;
    private int freeBits = (1 << COUNT) - 1;

    MultiStepCommandPool(NamespaceChannel channel) {
        this.channel = channel;
    }

    /** Starts a command, or parks it until a scratch buffer is free. */
    void start(NvmRequest request) {
        if (freeBits == 0) {
            request.park(this);
            waiting.add(request);
            return;
        }
        try {
            memory = memory != null
                    ? memory
                    : Region.allocate((long) COUNT * SCRATCH_BYTES, channel.pollGroup.memory.main.node());
        } catch (IOException e) {
            request.nvmQueue.answer(request, Status.INTERNAL_ERROR);
            return;
        }
        int index = Integer.numberOfTrailingZeros(freeBits);
        boolean copying = request.type == NvmCommand.COPY;
        @Nullable MultiStepCommand[] commands = copying ? copies : compares;
        MultiStepCommand command = commands[index];
        if (command == null) {
            command =
                    copying ? new MultiStepCopy(channel, memory, index) : new MultiStepCompare(channel, memory, index);
            commands[index] = command;
        }
        freeBits &= ~(1 << index);
        channel.retain();
        request.queue.beginExecuting(request);
        command.start(request);
    }

    void onFree(int index) {
        freeBits |= 1 << index;
        for (NvmRequest request; freeBits != 0 && (request = waiting.poll()) != null; ) {
            request.resume();
        }
        channel.release();
    }

    @Override
    public boolean cancel(TargetRequest request) {
        return waiting.remove(request);
    }

    void close() {
        if (memory != null) {
            memory.free();
        }
    }
}
