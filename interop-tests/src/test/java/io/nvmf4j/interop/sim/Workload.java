package io.nvmf4j.interop.sim;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.internal.RemoteDevice;
import io.nvmf4j.interop.sim.Call.Kind;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * The application: a few callers who share a device, a polled queue and a buffer. The world's thread owns it. Each caller
 * has a range of the buffer, which holds poison whenever no call has it, so that a late read or write of it shows.
 */
final class Workload {
    static final int CALLERS = 5;
    static final int MAX_BLOCKS = 6;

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

    /** For how long the host's machine has been made to stand still. */
    long excusedNanos;

    private final Run run;
    private final World world;
    private final RemoteDevice device;
    private final IoBuffer buffer;
    private final int blockSize;
    private final List<Caller> callers = new ArrayList<>();
    private IoQueue queue;
    private Loop poller;
    private int callsLeft;

    Workload(Run run, RemoteDevice device, IoBuffer buffer) {
        this.run = run;
        this.world = run.world;
        this.device = device;
        this.buffer = buffer;
        this.blockSize = run.scenario.blockSize();
        for (int i = 0; i < CALLERS; i++) {
            callers.add(new Caller((long) i * MAX_BLOCKS * blockSize));
        }
        Blocks.fill(buffer.segment(), POISON);
    }

    /** The queue's thread waits for its calls, and leaves the queue alone while it has none. */
    void use(IoQueue polled, Loop itsLoop) {
        queue = polled;
        poller = itsLoop;
        poller.drive(() -> queue.pending() > 0, () -> queue.poll(this::onPolled));
    }

    /** Makes this many calls at random. */
    void start(int calls) {
        callsLeft = calls;
        callers.subList(0, 1 + world.random.nextInt(CALLERS)).forEach(Caller::thinkThenCall);
    }

    boolean isDone() {
        return callsLeft == 0 && isIdle();
    }

    /** Makes one call, while no other is pending, and waits for it. */
    Call call(Kind kind, int firstBlock, int blockCount, boolean polled) {
        Call call = callers.getFirst().call(kind, firstBlock, blockCount, polled);
        world.await(call.toString(), Run.HEALING_NANOS, this::isIdle);
        return call;
    }

    void checkBuffer() {
        callers.forEach(Caller::checkUntouched);
    }

    private boolean isIdle() {
        for (Caller caller : callers) {
            if (caller.pending != null) {
                return false;
            }
        }
        return true;
    }

    private void onPolled(long tag, int status) {
        NvmeException failure = IoStatus.isOk(status) ? null : IoStatus.toException(status);
        callers.stream()
                .filter(caller -> caller.pending != null && caller.pending.id == tag)
                .findFirst()
                .ifPresentOrElse(caller -> caller.onEnd(failure), () -> world.fail("call " + tag + " ended twice"));
    }

    /** A failure needs a cause that the device could not have ridden through. */
    private boolean isJustified(Throwable failure) {
        return !run.scenario.onlyRestarts()
                && switch (failure) {
                    case CacheLostException _ -> run.disk.hasMisbehaved || run.scenario.foreign();
                    case CommandFailedException _ ->
                        run.disk.hasMisbehaved || run.faults.hasSeen(Faults.Kind.ANA_CHANGE);
                    case ConnectionLostException lost ->
                        lost.outcomeUnknown()
                                || run.scenario.patienceNanos() < 60 * World.SECOND
                                || (lost.getMessage().contains("lost on each of")
                                        && run.faults.mayHaveStalledRetries());
                    default -> false;
                };
    }

    private static String outcomeOf(Call call) {
        return switch (call.failure) {
            case null -> "succeeded";
            case CacheLostException _ -> "reported a lost cache";
            case CommandFailedException _ -> "was refused by the target";
            default -> call.harmlessFrom() == Call.NEVER ? "ended with its outcome unknown" : "found no path";
        };
    }

    private final class Caller {
        Call pending;

        private final long bufferOffset;
        private boolean thinking;

        Caller(long bufferOffset) {
            this.bufferOffset = bufferOffset;
        }

        void thinkThenCall() {
            if (thinking) {
                return;
            }
            thinking = true;
            long mostNanos = world.oneIn(10) ? 3 * World.SECOND : 100 * World.MICROSECOND;
            world.after(world.span(mostNanos / 100, mostNanos), () -> {
                thinking = false;
                if (callsLeft == 0) {
                    return;
                } else if (run.hostNode.pauses > 0) {
                    thinkThenCall();
                    return;
                }
                callsLeft--;
                int count = world.oneIn(2) ? 1 : 1 + world.random.nextInt(MAX_BLOCKS);
                call(world.pick(MIX), world.random.nextInt(Blocks.COUNT - count + 1), count, world.oneIn(2));
                run.faults.perhaps(8, 300 * World.MICROSECOND);
            });
        }

        Call call(Kind kind, int firstBlock, int blockCount, boolean wantsPolled) {
            checkUntouched();
            Call call = run.history.begin(kind, firstBlock, blockCount);
            pending = call;
            for (int i = 0; i < blockCount && kind.writesData(); i++) {
                Blocks.fill(block(i), call.valueFor(firstBlock + i));
            }
            boolean polled = wantsPolled && queue != null && queue.pending() < queue.depth();
            world.note(call + " begins on the " + (polled ? "polled" : "future") + " front");
            if (!polled) {
                var _ = submit(call).whenComplete((_, failure) -> onEnd(failure));
            } else if (offer(call)) {
                poller.rouse();
            } else {
                world.fail("the queue refused " + call + " although it had room");
            }
            watch(call, world.nowNanos + run.scenario.callBoundNanos());
            return call;
        }

        private void watch(Call call, long deadlineNanos) {
            world.after(deadlineNanos + excusedNanos - world.nowNanos, () -> {
                if (call.end == Call.NEVER && world.nowNanos < deadlineNanos + excusedNanos) {
                    watch(call, deadlineNanos);
                } else if (call.end == Call.NEVER) {
                    world.fail(call + " did not end within its bound");
                }
            });
        }

        private CompletableFuture<Void> submit(Call call) {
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

        private boolean offer(Call call) {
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

        void onEnd(Throwable failure) {
            Call call = pending;
            pending = null;
            call.end = world.nextOrder();
            if (failure != null && !isJustified(failure)) {
                world.fail(call + " must not fail in this way: " + failure, failure);
                return;
            }
            call.failure = (NvmeException) failure;
            world.note(call + " " + outcomeOf(call) + (failure == null ? "" : ": " + failure.getMessage()));
            world.tally.count("call: " + outcomeOf(call));
            if (failure == null) {
                onSuccess(call);
            }
            if (call.kind == Kind.READ || call.kind.writesData()) {
                Blocks.fill(buffer.segment().asSlice(bufferOffset, (long) call.blockCount * blockSize), POISON);
            }
            if (callsLeft > 0) {
                thinkThenCall();
            }
        }

        private void onSuccess(Call call) {
            if (call.kind == Kind.READ) {
                long[] values = new long[call.blockCount];
                for (int i = 0; i < values.length; i++) {
                    values[i] = Blocks.read(block(i));
                }
                run.history.onRead(call, values);
            } else if (call.kind == Kind.FLUSH || call.kind == Kind.WRITE_DURABLY) {
                run.history.lookAt(run.disk, "after " + call);
            }
            if (run.isAnyPathDown()) {
                world.tally.count("failover: a call succeeded while another path was down");
            }
        }

        void checkUntouched() {
            if (Blocks.read(buffer.segment().asSlice(bufferOffset, (long) MAX_BLOCKS * blockSize)) != POISON) {
                world.fail("a buffer was written after its call had ended");
            }
        }

        private MemorySegment block(int index) {
            return buffer.segment().asSlice(bufferOffset + (long) index * blockSize, blockSize);
        }
    }
}
