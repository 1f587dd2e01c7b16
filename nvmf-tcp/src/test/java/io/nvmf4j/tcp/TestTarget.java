package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Status;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** A target that answers reads with patterns. It fails the test if wrong write data is reported as good. */
final class TestTarget implements Acceptor {
    static final int QUEUE_HEAD = 7;

    final List<Served> queues = new ArrayList<>();
    final List<String> rejections = new ArrayList<>();
    final List<Request> requests = new ArrayList<>();
    boolean full;

    private final Reactor owner;
    private final Region pool;
    private final BitSet lent = new BitSet();

    TestTarget(Reactor owner, Region pool) {
        this.owner = owner;
        this.pool = pool;
    }

    @Override
    public Decision admit(Request request) {
        requests.add(request);
        return full
                ? new Refused("full")
                : new Admitted(owner, pool, request.entries(), Rig.IN_CAPSULE_BYTES, new RdmaCounters(), new Served());
    }

    @Override
    public void onRejected(InetSocketAddress remote, String reason) {
        rejections.add(reason);
    }

    @Override
    public void onListenerLost(String reason) {
        throw new AssertionError(reason);
    }

    final class Served implements TargetQueue.Handler {
        final BitSet inCapsulePages = new BitSet();
        TargetQueue queue;
        String reason;
        boolean broken;
        boolean drained;
        boolean throwing;
        int writes;

        @Override
        public void onOpened(TargetQueue opened) {
            queue = opened;
            queues.add(this);
        }

        @Override
        public void onOpenFailed(String why) {
            throw new AssertionError(why);
        }

        @Override
        public void onCommand(Slot slot) {
            checkOpen();
            if (throwing) {
                throw new IllegalStateException("thrown on purpose by a test");
            }
            if (slot.transportStatus != Status.SUCCESS || slot.describedBytes == 0) {
                respond(slot, false);
            } else if (!slot.data.isEmpty()) {
                if (slot.data.address() % Region.PAGE_BYTES != 0) {
                    throw new AssertionError("in-capsule data is not page-aligned");
                }
                inCapsulePages.set((int) (slot.data.offsetBytes() / Region.PAGE_BYTES));
                store(slot);
            } else {
                int buffer = lent.nextClearBit(0);
                lent.set(buffer);
                slot.data.set(pool, (long) buffer * Rig.MAX_BYTES, slot.describedBytes);
                if (slot.command.sendsData()) {
                    queue.fetch(slot);
                } else {
                    Pattern.fill(slot.data, slot.command.dwords10And11());
                    respond(slot, true);
                }
            }
        }

        @Override
        public void onFetched(Slot slot) {
            checkOpen();
            store(slot);
            takeBack(slot);
        }

        @Override
        public void onSent(Slot slot) {
            checkOpen();
            takeBack(slot);
        }

        @Override
        public void onDisconnected(String why, DisconnectKind kind) {
            checkOpen();
            reason = why;
            broken = kind == DisconnectKind.ERROR;
        }

        @Override
        public void onDrained() {
            if (drained) {
                throw new AssertionError("drained twice");
            }
            drained = true;
            queue.destroy().join();
        }

        @Override
        public String toString() {
            return "target queue: " + reason;
        }

        private void store(Slot slot) {
            if (slot.transportStatus == Status.SUCCESS && !slot.command.isFabrics()) {
                if (!Pattern.holds(slot.data, slot.command.dwords10And11())) {
                    throw new AssertionError("wrong data would have been stored");
                }
                writes++;
            }
            respond(slot, false);
        }

        /** Overwrites the buffer, to reveal a transport that still uses it. */
        private void takeBack(Slot slot) {
            slot.data.slice().fill((byte) 0xEE);
            lent.clear((int) (slot.data.offsetBytes() / Rig.MAX_BYTES));
        }

        private void respond(Slot slot, boolean withData) {
            slot.completion.set(0, QUEUE_HEAD, 1, slot.command.id(), slot.transportStatus);
            queue.respond(slot, withData);
        }

        private void checkOpen() {
            if (reason != null || drained) {
                throw new AssertionError("a report after the end");
            }
        }
    }
}
