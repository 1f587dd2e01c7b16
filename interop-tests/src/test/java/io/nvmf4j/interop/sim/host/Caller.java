package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.interop.sim.storage.BlockValues;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.interop.sim.storage.Call.Kind;
import io.nvmf4j.interop.sim.world.World;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * One thread of a program, which makes one call at a time. Between calls its range of the buffer holds a poison value,
 * so that a late read or write of the range is detected.
 */
final class Caller {
    private static final long POISON = 0xDEAD_DEAD_DEAD_DEADL;
    private static final List<Kind> MIX = List.of(
            Kind.READ,
            Kind.READ,
            Kind.READ,
            Kind.WRITE,
            Kind.WRITE,
            Kind.WRITE,
            Kind.WRITE,
            Kind.WRITE_DURABLY,
            Kind.FLUSH,
            Kind.FLUSH,
            Kind.DISCARD,
            Kind.WRITE_ZEROES);

    Call pending;

    private final Workload workload;
    private final Client client;
    private final World world;
    private final String name;
    private final IoBuffer buffer;
    private final int blockSize;
    private final long bufferOffset;
    private final MemorySegment range;
    private Consumer<Call> next;
    private boolean thinking;

    Caller(Workload workload, int index, IoBuffer buffer) {
        this.workload = workload;
        this.client = workload.client;
        this.world = workload.world;
        this.name = client.name + ", caller " + (index + 1);
        this.buffer = buffer;
        this.blockSize = workload.diskHandle.disk.blockSize;
        this.bufferOffset = (long) index * Workload.MAX_BLOCKS * blockSize;
        this.range = buffer.segment().asSlice(bufferOffset, (long) Workload.MAX_BLOCKS * blockSize);
        BlockValues.fill(range, POISON);
    }

    void thinkThenCall() {
        if (thinking || workload.callsLeft == 0) {
            return;
        }
        thinking = true;
        long mostNanos = world.oneIn(10) ? 3 * SECOND : 100 * MICROSECOND;
        world.after(
                world.randomNanos(mostNanos / 100, mostNanos),
                () -> world.when(() -> client.process.pauses == 0, () -> {
                    thinking = false;
                    if (workload.callsLeft > 0 && pending == null) {
                        workload.callsLeft--;
                        callAtRandom();
                        client.env.onCall.run();
                    }
                }));
    }

    Call call(Kind kind, int firstBlock, int blockCount, boolean wantsPolled, Consumer<Call> then) {
        checkUntouched();
        Call call = workload.diskHandle.begin(name, kind, firstBlock, blockCount);
        pending = call;
        next = then;
        for (int i = 0; i < blockCount && kind.writesData(); i++) {
            BlockValues.fill(range.asSlice((long) i * blockSize, blockSize), call.valueFor(firstBlock + i));
        }
        IoQueue queue = workload.queue;
        boolean polled = wantsPolled && queue != null && queue.pending() < queue.depth();
        world.note(call + " begins on the " + (polled ? "polled" : "future") + " API");
        if (!polled) {
            world.expect("a caller", submit(call).handle((_, failure) -> {
                onEnd(failure);
                return null;
            }));
        } else if (offer(queue, call)) {
            workload.poller.wake();
        } else {
            world.fail("the queue refused " + call + " although it had room");
        }
        watch(call, world.nowNanos + client.profile.callBoundNanos());
        return call;
    }

    void onEnd(Throwable failure) {
        Call call = pending;
        pending = null;
        if (workload.isKilled) {
            return;
        } else if (failure != null && !workload.isExpected(failure)) {
            world.fail(call + " must not fail in this way: " + failure, failure);
            return;
        }
        workload.diskHandle.end(call, outcomeOf((NvmeException) failure), range);
        world.note(call + " " + describe(failure) + (failure == null ? "" : ": " + failure.getMessage()));
        world.counts.count("call: " + describe(failure));
        if (failure == null && workload.isAnyPathDown()) {
            world.counts.count("failover: a call succeeded while another path was down");
        }
        if (call.kind == Kind.READ || call.kind.writesData()) {
            BlockValues.fill(range.asSlice(0, (long) call.blockCount * blockSize), POISON);
        }
        Consumer<Call> then = next;
        if (failure instanceof CacheLostException) {
            workload.onCacheLost(this, () -> then.accept(call));
        } else {
            then.accept(call);
        }
    }

    void checkUntouched() {
        if (BlockValues.read(range) != POISON) {
            world.fail("a buffer was written after its call had ended");
        }
    }

    private void callAtRandom() {
        int blocks = (int) (workload.device.geometry().sizeBytes() / blockSize);
        int count = world.oneIn(2) ? 1 : 1 + world.random.nextInt(Workload.MAX_BLOCKS);
        call(world.pick(MIX), world.random.nextInt(blocks - count + 1), count, world.oneIn(2), _ -> thinkThenCall());
    }

    private void watch(Call call, long deadlineNanos) {
        world.after(deadlineNanos + client.pausedNanos - world.nowNanos, () -> {
            if (call.isPending() && world.nowNanos < deadlineNanos + client.pausedNanos) {
                watch(call, deadlineNanos);
            } else if (call.isPending()) {
                world.fail(call + " did not end within its bound");
            }
        });
    }

    private CompletableFuture<Void> submit(Call call) {
        RemoteDevice device = workload.device;
        long offset = (long) call.firstBlock * blockSize;
        int length = call.blockCount * blockSize;
        return switch (call.kind) {
            case READ -> device.readAsync(offset, buffer, bufferOffset, length);
            case WRITE -> device.writeAsync(offset, buffer, bufferOffset, length);
            case WRITE_DURABLY -> device.writeDurablyAsync(offset, buffer, bufferOffset, length);
            case FLUSH -> device.flushAsync();
            case DISCARD -> device.discardAsync(offset, length);
            case WRITE_ZEROES -> device.writeZeroesAsync(offset, length);
        };
    }

    private boolean offer(IoQueue queue, Call call) {
        long offset = (long) call.firstBlock * blockSize;
        int length = call.blockCount * blockSize;
        return switch (call.kind) {
            case READ -> queue.tryRead(offset, buffer, bufferOffset, length, call.id);
            case WRITE -> queue.tryWrite(offset, buffer, bufferOffset, length, call.id);
            case WRITE_DURABLY -> queue.tryWriteDurably(offset, buffer, bufferOffset, length, call.id);
            case FLUSH -> queue.tryFlush(call.id);
            case DISCARD -> queue.tryDiscard(offset, length, call.id);
            case WRITE_ZEROES -> queue.tryWriteZeroes(offset, length, call.id);
        };
    }

    private static Call.Outcome outcomeOf(NvmeException failure) {
        if (failure == null) {
            return Call.Outcome.SUCCEEDED;
        } else if (failure instanceof ConnectionLostException lost && lost.outcomeUnknown()) {
            return Call.Outcome.UNKNOWN;
        }
        return failure.mayHaveWritten() ? Call.Outcome.FAILED : Call.Outcome.FAILED_UNTOUCHED;
    }

    private static String describe(Throwable failure) {
        return switch (failure) {
            case null -> "succeeded";
            case CacheLostException _ -> "reported a lost cache";
            case CommandFailedException _ -> "was refused by the target";
            case ConnectionLostException lost when lost.outcomeUnknown() -> "ended with its outcome unknown";
            default -> "found no path";
        };
    }
}
