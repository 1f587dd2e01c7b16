package io.nvmf4j.target.internal.queue;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One controller's buffers in a {@link BufferPool}, and its waiting commands. The pool's reactor owns it. */
public final class BufferAccount {
    /** How quickly the host completes its data transfers, as the {@link TransferWatchdog} has measured it. */
    enum Speed {
        /** It has not completed a transfer yet. */
        UNKNOWN,
        PROMPT,
        SLOW
    }

    /** The controller's commands for one namespace. They wait apart, so that a hung namespace blocks no other. */
    static final class Flow {
        final BufferAccount account;
        final ArrayDeque<TargetRequest> waiting = new ArrayDeque<>();
        BufferPool.Usage usage;
        int heldPages;

        /** Where it waits for other controllers to release buffers. Null while it waits only for its own. */
        BufferPool.@Nullable FlowQueue queue;

        private Flow(BufferAccount account, BufferPool.Usage usage) {
            this.account = account;
            this.usage = usage;
        }

        private boolean isIdle() {
            return heldPages == 0 && queue == null && waiting.isEmpty();
        }
    }

    /** An idle flow is reused for another namespace, so this grows only to the number of namespaces in use at once. */
    final List<Flow> flows = new ArrayList<>(1);

    Speed speed = Speed.UNKNOWN;

    /** Until this time a slow host stays slow, even if one of its transfers completes promptly. */
    long slowUntilNanos;

    Flow flowFor(BufferPool.Usage usage) {
        Flow idle = null;
        for (int i = 0; i < flows.size(); i++) {
            Flow flow = flows.get(i);
            if (flow.usage == usage) {
                return flow;
            } else if (flow.isIdle()) {
                idle = flow;
            }
        }
        if (idle == null) {
            idle = new Flow(this, usage);
            flows.add(idle);
        }
        idle.usage = usage;
        return idle;
    }

    int busyFlowCount() {
        int count = 0;
        for (int i = 0; i < flows.size(); i++) {
            count += flows.get(i).isIdle() ? 0 : 1;
        }
        return count;
    }
}
