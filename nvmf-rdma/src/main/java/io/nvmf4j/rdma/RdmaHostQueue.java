package io.nvmf4j.rdma;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.CommandIds;
import io.nvmf4j.core.transport.Disconnect;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Text;
import java.util.Arrays;

/**
 * A host's end of a queue. The owning reactor's thread owns it; a command's data is lent to it. A response can be polled
 * before the completion of the Send that it answers, while the device may still read that Send's buffers to repeat it, so
 * a command is reported once it has both.
 */
final class RdmaHostQueue extends RdmaQueue implements HostQueue {
    private static final class HostSlot extends Slot {
        int commandId;
        boolean awaitsSend;
        boolean awaitsResponse;

        HostSlot(int index) {
            super(index);
        }
    }

    private final Handler handler;
    private final HostMemory memory;
    private final int inCapsuleBytes;
    private final HostSlot[] slots;
    private final Runnable onDestroyed;

    /** What the handshake settled. */
    record Terms(int slotCount, int inCapsuleBytes) {}

    RdmaHostQueue(
            Connection connection,
            Equipment equipment,
            Reactor owner,
            Handler handler,
            HostMemory memory,
            Terms terms,
            Runnable onDestroyed) {
        super(connection, equipment, owner);
        this.handler = handler;
        this.memory = memory;
        this.inCapsuleBytes = equipment.shape().sendGather() > 1 ? terms.inCapsuleBytes() : 0;
        this.onDestroyed = onDestroyed;
        this.slots = new HostSlot[terms.slotCount()];
        Arrays.setAll(slots, HostSlot::new);
    }

    @Override
    public int slotCount() {
        return slots.length;
    }

    @Override
    public Slot slot(int index) {
        return slots[index];
    }

    @Override
    public void send(Slot given) {
        if (!isOpen() || memory.isRevoked()) {
            return;
        }
        HostSlot slot = slots[given.index];
        if (slot != given || slot.awaitsSend || slot.awaitsResponse) {
            throw new IllegalStateException("slot " + given.index + " is not the host's to use");
        }
        slot.commandId = CommandIds.next(slot.commandId, slot.index);
        Command command = slot.command.id(slot.commandId);
        int length = slot.data.lengthBytes();
        if (length == 0) {
            command.keyedSgl(0, 0, 0).writeTo(Libc.MEMORY, sends.nextEntryAddress());
            sends.send(slot.index, false);
        } else if (length <= inCapsuleBytes && command.sendsData() && !command.isFabrics()) {
            command.sgl(Sgl.IN_CAPSULE, length).writeTo(Libc.MEMORY, sends.nextEntryAddress());
            sends.send(slot.index, slot.data, memory.find(slot.data.region()).localKey());
        } else if (length <= Sgl.MAX_KEYED_BYTES) {
            int key = memory.find(slot.data.region()).remoteKey();
            command.keyedSgl(slot.data.address(), length, key).writeTo(Libc.MEMORY, sends.nextEntryAddress());
            sends.send(slot.index, false);
        } else {
            throw new IllegalArgumentException("one command cannot move " + Text.bytes(length) + " over RDMA");
        }
        slot.awaitsSend = true;
        slot.awaitsResponse = true;
        flushLater();
    }

    @Override
    public void disconnect() {
        close(false);
    }

    @Override
    public void destroy() {
        detach();
        onDestroyed.run();
    }

    @Override
    void onReceived(int buffer, int lengthBytes) {
        if (lengthBytes != Completion.BYTES) {
            fail(
                    "the target sent a response of " + lengthBytes + " bytes instead of " + Completion.BYTES,
                    Disconnect.ERROR);
            return;
        }
        long entry = receives.entryAddress(buffer);
        int id = Completion.commandIdAt(Libc.MEMORY, entry);
        int index = CommandIds.slotIndex(id);
        if (index >= slots.length || !slots[index].awaitsResponse || slots[index].commandId != id) {
            fail("the target answered command " + id + ", which is not outstanding", Disconnect.ERROR);
            return;
        }
        HostSlot slot = slots[index];
        slot.completion.readFrom(Libc.MEMORY, entry);
        slot.awaitsResponse = false;
        receives.add(buffer);
        flushLater();
        if (!slot.awaitsSend) {
            report(slot);
        }
    }

    @Override
    void onSendEnded(int note) {
        HostSlot slot = slots[note];
        slot.awaitsSend = false;
        if (!slot.awaitsResponse) {
            report(slot);
        }
    }

    @Override
    void reportOpened() {
        handler.onOpened(this);
    }

    @Override
    void reportDisconnected(String reason, Disconnect kind) {
        handler.onDisconnected(reason);
    }

    @Override
    void reportDrained() {
        handler.onDrained();
    }

    private void report(HostSlot slot) {
        if (memory.isRevoked()) { // The data's region may already be freed.
            fail(RdmaSession.CLOSED, Disconnect.LINK_LOST);
        } else {
            handler.onResponse(slot);
        }
    }
}
