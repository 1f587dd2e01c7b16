package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.interop.sim.storage.Blocks;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.interop.sim.storage.Call.Kind;
import io.nvmf4j.interop.sim.storage.Opening;
import io.nvmf4j.interop.sim.target.Volume;
import io.nvmf4j.interop.sim.world.Loop;
import io.nvmf4j.interop.sim.world.World;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** The program on one device: a few callers who share it, a polled queue and a buffer. The world's thread owns it. */
public final class Workload {
    static final int CALLERS = 5;
    static final int MAX_BLOCKS = 6;

    final Client client;
    final World world;
    final Volume volume;
    final RemoteDevice device;
    final Opening opening;
    IoQueue queue;
    Loop poller;
    int callsLeft;
    boolean isClosing;
    boolean isKilled;

    private final Site site;
    private final int evictions;
    private final List<Caller> callers = new ArrayList<>();
    private int acknowledgementsDue;

    Workload(Client client, Volume volume, int evictions, RemoteDevice device, IoBuffer buffer) {
        this.client = client;
        this.site = client.site;
        this.world = site.world;
        this.volume = volume;
        this.evictions = evictions;
        this.device = device;
        this.opening = new Opening(world, volume.disk());
        for (int i = 0; i < CALLERS; i++) {
            callers.add(new Caller(this, i, buffer));
        }
        if (world.oneIn(4)) {
            device.addListener(new DeviceListener() {
                @Override
                public void onCacheLost() {
                    world.tally.count("listener: heard of a lost cache");
                    acknowledgeLater(() -> {});
                }
            });
        }
    }

    /** The queue's thread waits for its calls, and leaves the queue alone while it has none. */
    Workload use(IoQueue polled, Loop itsLoop) {
        queue = polled;
        poller = itsLoop;
        poller.drive(() -> !isClosing && queue.pending() > 0, () -> queue.poll(this::onPolled));
        return this;
    }

    /** Makes this many calls at random. */
    public void start(int calls) {
        callsLeft = calls;
        callers.subList(0, 1 + world.random.nextInt(CALLERS)).forEach(Caller::thinkThenCall);
    }

    /** Does what a killed process's successor does before it trusts the disk, and then makes this many calls. */
    public void takeOver(int calls) {
        Caller caller = callers.getFirst();
        caller.call(
                Kind.READ,
                world.random.nextInt(Blocks.COUNT),
                1,
                false,
                read -> caller.call(Kind.FLUSH, 0, 0, false, flush -> {
                    if (read.succeeded() && flush.succeeded()) {
                        world.tally.count("successor: read and flushed");
                        opening.onTakenOver();
                    }
                    start(calls);
                }));
    }

    public boolean isDone() {
        for (Caller caller : callers) {
            if (caller.pending != null) {
                return false;
            }
        }
        return callsLeft == 0 && acknowledgementsDue == 0;
    }

    public Stream<Call> pendingCalls() {
        return callers.stream().map(caller -> caller.pending).filter(Objects::nonNull);
    }

    /** Begins one call, while no other is pending. */
    public Call begin(Kind kind, int firstBlock, int blockCount, boolean polled) {
        return callers.getFirst().call(kind, firstBlock, blockCount, polled, _ -> {});
    }

    /** Once faults have stopped, a device that still has its disk gets back each path that it did not give up in good time. */
    public boolean recovers() {
        // It may not have noticed the last fault yet, so calls may fail for a while.
        long deadlineNanos = world.nowNanos + Site.HEALING_NANOS;
        do {
            world.await("the paths of " + this + " to come back", Site.HEALING_NANOS, this::arePathsSettled);
            if (device.paths().stream().allMatch(path -> path.state() == State.FAILED)) {
                world.tally.count(isEvicted() ? "end: the device lost its disk" : "end: every path was given up");
                return false;
            } else if (world.nowNanos > deadlineNanos) {
                throw new AssertionError("calls of " + this + " still fail long after the last fault");
            }
        } while (!probe());
        world.tally.count("end: the device works");
        return true;
    }

    /** Whether the operator has taken its disk away, if only for a moment. */
    boolean isEvicted() {
        return opening.disk.isDeleted()
                || site.configuration.evictions(volume, client.habits.options().hostNqn()) != evictions;
    }

    boolean isAnyPathDown() {
        return device.paths().size() > 1
                && device.paths().stream()
                        .anyMatch(path -> path.state() != State.OPTIMIZED && path.state() != State.NON_OPTIMIZED);
    }

    /** A failure needs a cause that the device could not have ridden through. */
    boolean isJustified(Throwable failure) {
        boolean misbehaved = opening.disk.hasMisbehaved;
        return switch (failure) {
            case CacheLostException _ -> misbehaved || site.foreign;
            case CommandFailedException _ -> misbehaved || site.anaChanged || isEvicted();
            case ConnectionLostException _ when isEvicted() -> true;
            case ConnectionLostException lost ->
                !site.gentle
                        && (lost.outcomeUnknown()
                                || client.habits.patienceNanos() < 60 * SECOND
                                || (lost.getMessage().contains("lost on each of") && site.retriesMayStall));
            default -> false;
        };
    }

    /** A flush has reported a lost cache. Often another caller, who knows nothing of that yet, flushes next. */
    void onCacheLost(Caller told, Runnable afterAcknowledging) {
        Caller other = callers.get(1 + world.random.nextInt(CALLERS - 1));
        if (acknowledgementsDue == 0 && other != told && other.pending == null && !isClosing && world.oneIn(2)) {
            other.call(Kind.FLUSH, 0, 0, world.oneIn(2), _ -> other.thinkThenCall());
        }
        acknowledgeLater(afterAcknowledging);
    }

    /** Telling the other callers takes a while, and they go on meanwhile. */
    private void acknowledgeLater(Runnable then) {
        acknowledgementsDue++;
        world.after(world.span(100 * MICROSECOND, 500 * MILLISECOND), () -> {
            acknowledgementsDue--;
            if (!isClosing) {
                world.note(this + " acknowledges a lost cache");
                opening.onAcknowledged();
                device.acknowledgeCacheLoss();
                then.run();
            }
        });
    }

    void onKilled() {
        isKilled = true;
        isClosing = true;
        callsLeft = 0;
        opening.onKilled();
    }

    void close() {
        callers.forEach(Caller::checkUntouched);
        isClosing = true;
        world.note(this + " is being closed");
        Call flush = opening.begin("the close of " + client.name, Kind.FLUSH, 0, 0);
        CompletableFuture<Void> closed = world.finish(this + " to close", device.closeAsync());
        if (closed.isCompletedExceptionally() && !isJustified(closed.exceptionNow())) {
            throw new AssertionError("closing " + this + " failed: " + closed.exceptionNow(), closed.exceptionNow());
        }
        opening.end(flush, closed.isCompletedExceptionally() ? Call.Outcome.FAILED : Call.Outcome.SUCCEEDED, null);
    }

    private boolean arePathsSettled() {
        for (PathStatus path : device.paths()) {
            if (path.state() == State.FAILED) {
                if (!client.habits.options().controllerLossTimeout().isZero()
                        && !path.detail().startsWith("not reconnected within")
                        && !isEvicted()) {
                    throw new AssertionError("a path was given up early: " + path);
                }
            } else if (path.state() != State.OPTIMIZED) {
                return false;
            }
        }
        return true;
    }

    /** Reads everything first, since what is overwritten is evidence no more. */
    private boolean probe() {
        int blockCount = opening.disk.blockCount();
        boolean works = device.geometry().sizeBytes() == (long) blockCount * opening.disk.blockSize;
        for (int first = 0; works && first < blockCount; first += MAX_BLOCKS) {
            works = succeeds(Kind.READ, first, Math.min(MAX_BLOCKS, blockCount - first), first == 0);
        }
        works = works && succeeds(Kind.WRITE, 0, 1, world.oneIn(2));
        if (works && !world.oneIn(4)) { // Otherwise the flush is left to the close.
            works = succeeds(Kind.FLUSH, 0, 0, world.oneIn(2));
        }
        if (!works) {
            world.pass(SECOND);
        }
        return works;
    }

    private boolean succeeds(Kind kind, int firstBlock, int blockCount, boolean polled) {
        Call call = begin(kind, firstBlock, blockCount, polled);
        world.await(call.toString(), Site.HEALING_NANOS, () -> !call.isPending());
        return call.succeeded();
    }

    private void onPolled(long tag, int status) {
        NvmeException failure = IoStatus.isOk(status) ? null : IoStatus.toException(status);
        callers.stream()
                .filter(caller -> caller.pending != null && caller.pending.id == tag)
                .findFirst()
                .ifPresentOrElse(caller -> caller.onEnd(failure), () -> world.fail("call " + tag + " ended twice"));
    }

    @Override
    public String toString() {
        return "the device of " + client.name + " on " + opening.disk;
    }
}
