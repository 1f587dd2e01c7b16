package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.random.RandomGenerator;

/** A host that numbers its commands, and checks each response and what was read. */
final class TestHost implements HostQueue.Handler {
    private static final int[] LENGTHS = {0, 1, 512, 4096, 4097, Rig.BUFFER_BYTES};

    final HostSession session;
    final Region buffers;
    final List<Integer> statuses = new ArrayList<>();
    CompletableFuture<Void> connected;
    HostQueue queue;
    String reason;
    boolean drained;

    private final Rig rig;
    private int sent;
    private int toSend;

    TestHost(Rig rig, HostSession session, Region buffers) {
        this.rig = rig;
        this.session = session;
        this.buffers = buffers;
    }

    /** Sends one command, and lets everything settle. */
    void submit(int slot, int opcode, int lengthBytes) {
        rig.on(rig.hostReactor, () -> send(queue.slot(slot), opcode, lengthBytes));
    }

    /** Starts to keep the queue full of mixed commands, until this many have been sent. */
    void load(int count) {
        rig.hostReactor.execute(() -> {
            toSend = count;
            for (int i = 0; i < queue.slotCount(); i++) {
                sendNext(queue.slot(i));
            }
        });
    }

    void send(Slot slot, int opcode, int lengthBytes) {
        slot.command.reset(opcode, 1).dwords10And11(++sent, 0);
        slot.data.set(buffers, (long) slot.index * Rig.BUFFER_BYTES, lengthBytes);
        if (slot.command.sendsData()) {
            slot.data.slice().copyFrom(Rig.pattern(sent, lengthBytes));
        }
        queue.send(slot);
    }

    @Override
    public void onOpened(HostQueue opened) {
        queue = opened;
    }

    @Override
    public void onResponse(Slot slot) {
        assertThat(reason).isNull();
        assertThat(slot.completion.result()).isEqualTo(slot.command.dword10());
        statuses.add(slot.completion.status());
        if (slot.completion.status() == Status.SUCCESS) {
            Rig.checkPattern(slot);
        }
        slot.data.slice().fill((byte) 0xEE);
        sendNext(slot);
    }

    @Override
    public void onDisconnected(String why, DisconnectKind kind) {
        assertThat(reason).isNull();
        assertThat(why).doesNotContain("internal error");
        reason = why;
    }

    @Override
    public void onDrained() {
        assertThat(drained).isFalse();
        drained = true;
        queue.destroy();
    }

    private void sendNext(Slot slot) {
        if (toSend > 0) {
            toSend--;
            RandomGenerator random = rig.platform.random();
            send(slot, random.nextBoolean() ? Opcode.READ : Opcode.WRITE, LENGTHS[random.nextInt(LENGTHS.length)]);
        }
    }
}
