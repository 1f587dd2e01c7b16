package io.nvmf4j.target.engine;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Runs one namespace's Compare, Compare-and-Write and Copy commands on one lane, whose reactor owns it. What they read goes
 * to memory of their own: a command that waited for a second buffer from the pool could wait for ever.
 */
final class Jobs {
    static final int PIECE_BYTES = 128 << 10;

    private static final int COUNT = 16;

    private final NamespaceLane here;
    private final ArrayDeque<Request> waiting = new ArrayDeque<>(1);
    private final @Nullable Job[] compares = new Job[COUNT];
    private final @Nullable Job[] copies = new Job[COUNT];
    private @Nullable Region memory;
    private int freeBits = (1 << COUNT) - 1;

    Jobs(NamespaceLane here) {
        this.here = here;
    }

    /** Starts a command, or resumes it once there is room. */
    void start(Request request) {
        IoQueue queue = (IoQueue) request.queue;
        if (freeBits == 0) {
            request.state = Request.State.PARKED;
            waiting.add(request);
            return;
        }
        try {
            memory = memory != null ? memory : Region.allocate((long) COUNT * PIECE_BYTES);
        } catch (IOException e) {
            queue.answer(request, Status.INTERNAL_ERROR);
            return;
        }
        int index = Integer.numberOfTrailingZeros(freeBits);
        boolean copying = request.slot.command.opcode() == Opcode.COPY;
        @Nullable Job[] jobs = copying ? copies : compares;
        Job job = jobs[index];
        if (job == null) {
            job = copying ? new CopyJob(here, memory, index) : new CompareJob(here, memory, index);
            jobs[index] = job;
        }
        freeBits &= ~(1 << index);
        here.enter();
        queue.beginExecuting(request);
        job.start(request);
    }

    void onFree(int index) {
        freeBits |= 1 << index;
        for (Request request; freeBits != 0 && (request = waiting.poll()) != null; ) {
            request.queue.run(request);
        }
        here.leave();
    }

    /** Returns whether the command was waiting here. */
    boolean forget(Request request) {
        return waiting.remove(request);
    }

    void close() {
        if (memory != null) {
            memory.free();
        }
    }
}
