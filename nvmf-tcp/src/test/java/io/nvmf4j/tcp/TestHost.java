package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.Fabrics;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;

/** A host with one queue, which keeps it full from a backlog and fails the test if a read succeeds with wrong data. */
final class TestHost implements HostQueue.Handler {
    record Io(int opcode, int lengthBytes, long key) {}

    record Result(int status, int queueHead) {}

    private static final int[] SIZES = {0, 4, 512, 4096, 4096, 4100, 8192, 32 * 1024, 40_000, Rig.MAX_BYTES};

    final HostSession session;
    final Region memory;
    final List<Result> results = new ArrayList<>();
    CompletableFuture<Void> connected;
    HostQueue queue;
    String reason;
    boolean drained;
    int outstanding;

    private final ArrayDeque<Io> backlog = new ArrayDeque<>();
    private final BitSet busy = new BitSet();

    TestHost(HostSession session, Region memory) {
        this.session = session;
        this.memory = memory;
    }

    void sendConnect(boolean flowControl) {
        Slot slot = take(1024);
        Fabrics.connect(slot.command, 1, queue.slotCount() + 1, 0, flowControl);
        queue.send(slot);
    }

    void submit(int opcode, int lengthBytes, long key) {
        backlog.add(new Io(opcode, lengthBytes, key));
        pump();
    }

    void submitRandom(Random random, int count) {
        for (int i = 0; i < count; i++) {
            submit(
                    random.nextBoolean() ? Opcode.READ : Opcode.WRITE,
                    SIZES[random.nextInt(SIZES.length)],
                    random.nextLong());
        }
    }

    List<Integer> statuses() {
        return results.stream().map(Result::status).toList();
    }

    String connectFailure() {
        return connected.exceptionNow().getMessage();
    }

    @Override
    public void onOpened(HostQueue opened) {
        queue = opened;
    }

    @Override
    public void onResponse(Slot slot) {
        if (!busy.get(slot.index) || reason != null || drained) {
            throw new AssertionError("an unexpected response");
        }
        int status = slot.completion.status();
        if (status == Status.SUCCESS
                && slot.command.opcode() == Opcode.READ
                && !Pattern.holds(slot.data, slot.command.dwords10And11())) {
            throw new AssertionError("a read succeeded with wrong data");
        }
        slot.data.slice().fill((byte) 0xEE);
        results.add(new Result(status, slot.completion.queueHead()));
        busy.clear(slot.index);
        outstanding--;
        pump();
    }

    @Override
    public void onDisconnected(String why, DisconnectKind kind) {
        if (reason != null || drained) {
            throw new AssertionError("a report after the end");
        }
        reason = why;
    }

    @Override
    public void onDrained() {
        if (drained) {
            throw new AssertionError("drained twice");
        }
        drained = true;
        queue.destroy();
    }

    @Override
    public String toString() {
        return "host queue: " + outstanding + " outstanding, " + reason;
    }

    private void pump() {
        while (!backlog.isEmpty() && outstanding < queue.slotCount()) {
            Io io = backlog.remove();
            Slot slot = take(io.lengthBytes);
            slot.command.reset(io.opcode, 1).dwords10And11(io.key);
            if (io.opcode == Opcode.WRITE) {
                Pattern.fill(slot.data, io.key);
            }
            queue.send(slot);
        }
    }

    private Slot take(int lengthBytes) {
        Slot slot = queue.slot(busy.nextClearBit(0));
        busy.set(slot.index);
        outstanding++;
        slot.data.set(memory, (long) slot.index * Rig.MAX_BYTES, lengthBytes);
        return slot;
    }
}
