package io.nvmf4j.target.engine;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What one controller holds of a {@link BufferPool}, and what it waits for. The pool's reactor owns it. */
final class BufferAccount {
    /** How soon the host ends its data transfers. {@link TransferWatch} judges it. */
    enum Speed {
        /** It has ended none yet. */
        UNKNOWN,
        PROMPT,
        SLOW
    }

    /** The controller's commands for one namespace. They wait apart, so that a hung namespace holds up no other. */
    static final class Flow {
        final BufferAccount account;
        final ArrayDeque<Request> waiting = new ArrayDeque<>();
        BufferPool.Usage usage;
        int heldPages;

        /** Where it waits for others to give buffers back. Null also while it waits for its own. */
        BufferPool.@Nullable Line line;

        private Flow(BufferAccount account, BufferPool.Usage usage) {
            this.account = account;
            this.usage = usage;
        }

        private boolean isIdle() {
            return heldPages == 0 && line == null && waiting.isEmpty();
        }
    }

    /** As many as it has ever needed at once, since an idle one is used again for another namespace. */
    final List<Flow> flows = new ArrayList<>(1);

    Speed speed = Speed.UNKNOWN;

    /** Until then, a transfer that ends promptly does not make a slow host prompt. */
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
