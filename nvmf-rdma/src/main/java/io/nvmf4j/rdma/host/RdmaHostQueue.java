package io.nvmf4j.rdma.host;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Text;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.QueuePairResources;
import io.nvmf4j.rdma.queue.RdmaQueue;
import java.util.Arrays;

/**
 * The host's side of an NVMe/RDMA queue. Its reactor's thread owns it, and it borrows each command's data. The response
 * can be polled before the completion of the command's own Send, and until that completion the device may read the
 * buffers again to retransmit. So a command completes only when both have arrived.
 */
final class RdmaHostQueue extends RdmaQueue implements HostQueue {
    private static final class RdmaSlot extends HostSlot {
        boolean awaitsSend;

        RdmaSlot(int index) {
            super(index);
        }
    }

    private final Handler handler;
    private final HostMemory memory;
    private final int inCapsuleBytes;
    private final RdmaSlot[] slots;
    private final Runnable onDestroyed;

    RdmaHostQueue(
            CmConnection connection,
            QueuePairResources resources,
            Reactor owner,
            Handler handler,
            HostMemory memory,
            int slotCount,
            int inCapsuleBytes,
            Runnable onDestroyed) {
        super(connection, resources, owner, handler);
        this.handler = handler;
        this.memory = memory;
        this.inCapsuleBytes = resources.layout().sendSges() > 1 ? inCapsuleBytes : 0;
        this.onDestroyed = onDestroyed;
        this.slots = new RdmaSlot[slotCount];
        Arrays.setAll(slots, RdmaSlot::new);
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
        RdmaSlot slot = slots[given.index];
        if (slot != given || slot.awaitsSend || slot.outstanding) {
            throw new IllegalStateException("slot " + given.index + " is not the host's to use");
        }
        slot.assignCommandId();
        Command command = slot.command;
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
        slot.outstanding = true;
        flushLater();
    }

    @Override
    public void disconnect() {
        close(false);
    }

    @Override
    public void destroy() {
        detach();
        connection.steps.run(connection::release); // Not through the control reactor, which may have stopped.
        onDestroyed.run();
    }

    @Override
    protected void onReceived(int buffer, int lengthBytes) {
        if (lengthBytes != Completion.BYTES) {
            fail(
                    "the target sent a response of " + lengthBytes + " bytes instead of " + Completion.BYTES,
                    DisconnectKind.ERROR);
            return;
        }
        long entry = receives.entryAddress(buffer);
        int id = Completion.commandIdAt(Libc.MEMORY, entry);
        RdmaSlot slot = HostSlot.findOutstanding(slots, id);
        if (slot == null) {
            fail("the target answered command " + id + ", which is not outstanding", DisconnectKind.ERROR);
            return;
        }
        slot.completion.readFrom(Libc.MEMORY, entry);
        slot.outstanding = false;
        receives.add(buffer);
        flushLater();
        if (!slot.awaitsSend) {
            report(slot);
        }
    }

    @Override
    protected void onSendCompleted(int slotIndex) {
        RdmaSlot slot = slots[slotIndex];
        slot.awaitsSend = false;
        if (!slot.outstanding) {
            report(slot);
        }
    }

    private void report(RdmaSlot slot) {
        if (memory.isRevoked()) { // The data's region may already be freed.
            fail(RdmaSession.CLOSED, DisconnectKind.LINK_LOST);
        } else {
            handler.onResponse(slot);
        }
    }
}
