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
import io.nvmf4j.interop.sim.storage.BlockValues;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.interop.sim.storage.Call.Kind;
import io.nvmf4j.interop.sim.storage.DiskHandle;
import io.nvmf4j.interop.sim.target.SimNamespace;
import io.nvmf4j.interop.sim.world.SimThread;
import io.nvmf4j.interop.sim.world.World;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** The program on one device: a few callers that share the device, a polled queue and a buffer. */
public final class Workload {
    static final int CALLERS = 5;
    static final int MAX_BLOCKS = 6;

    final Client client;
    final World world;
    final SimNamespace namespace;
    final RemoteDevice device;
    final DiskHandle diskHandle;
    IoQueue queue;
    SimThread poller;
    int callsLeft;
    boolean isClosing;
    boolean isKilled;

    private final HostEnvironment env;
    private final int evictions;
    private final List<Caller> callers = new ArrayList<>();
    private int acknowledgementsDue;

    Workload(Client client, SimNamespace namespace, int evictions, RemoteDevice device, IoBuffer buffer) {
        this.client = client;
        this.env = client.env;
        this.world = env.world;
        this.namespace = namespace;
        this.evictions = evictions;
        this.device = device;
        this.diskHandle = new DiskHandle(world, namespace.disk());
        for (int i = 0; i < CALLERS; i++) {
            callers.add(new Caller(this, i, buffer));
        }
        if (world.oneIn(4)) {
            device.addListener(new DeviceListener() {
                @Override
                public void onCacheLost() {
                    world.counts.count("listener: heard of a lost cache");
                    acknowledgeLater(() -> {});
                }
            });
        }
    }

    /** Adds the polled queue. Its thread polls only while the queue has calls pending. */
    Workload use(IoQueue polled, SimThread itsThread) {
        queue = polled;
        poller = itsThread;
        poller.drive(() -> !isClosing && queue.pending() > 0, () -> queue.poll(this::onPolled));
        return this;
    }

    /** Makes this many calls at random. */
    public void start(int calls) {
        callsLeft = calls;
        callers.subList(0, 1 + world.random.nextInt(CALLERS)).forEach(Caller::thinkThenCall);
    }

    /**
     * Reads and flushes, as a killed process's successor must before it trusts the disk. Then makes this many calls.
     */
    public void takeOver(int calls) {
        Caller caller = callers.getFirst();
        caller.call(
                Kind.READ,
                world.random.nextInt(BlockValues.COUNT),
                1,
                false,
                read -> caller.call(Kind.FLUSH, 0, 0, false, flush -> {
                    if (read.succeeded() && flush.succeeded()) {
                        world.counts.count("successor: read and flushed");
                        diskHandle.onTakenOver();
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

    /** Waits for the device to recover after the last fault. Returns false if it has rightly given up every path. */
    public boolean recovers() {
        // It may not have noticed the last fault yet, so calls may fail for a while.
        long deadlineNanos = world.nowNanos + HostEnvironment.RECOVERY_NANOS;
        do {
            world.await(
                    "the paths of " + this + " to come back", HostEnvironment.RECOVERY_NANOS, this::arePathsSettled);
            if (device.paths().stream().allMatch(path -> path.state() == State.FAILED)) {
                world.counts.count(isEvicted() ? "end: the device lost its disk" : "end: every path was given up");
                return false;
            } else if (world.nowNanos > deadlineNanos) {
                throw new AssertionError("calls of " + this + " still fail long after the last fault");
            }
        } while (!probe());
        world.counts.count("end: the device works");
        return true;
    }

    /** Whether the operator has taken its disk away, if only for a moment. */
    boolean isEvicted() {
        return diskHandle.disk.isDeleted()
                || env.configuration.evictions(
                                namespace, client.profile.options().hostNqn())
                        != evictions;
    }

    boolean isAnyPathDown() {
        return device.paths().size() > 1
                && device.paths().stream()
                        .anyMatch(path -> path.state() != State.OPTIMIZED && path.state() != State.NON_OPTIMIZED);
    }

    /** Whether a fault has happened that allows this failure. */
    boolean isExpected(Throwable failure) {
        boolean misbehaved = diskHandle.disk.hasMisbehaved;
        return switch (failure) {
            case CacheLostException _ -> misbehaved || env.foreign;
            case CommandFailedException _ -> misbehaved || env.anaChanged || isEvicted();
            case ConnectionLostException _ when isEvicted() -> true;
            case ConnectionLostException lost ->
                !env.gentle
                        && (lost.outcomeUnknown()
                                || client.profile.pathWaitNanos() < 60 * SECOND
                                || (lost.getMessage().contains("lost on each of") && env.retriesMayStall));
            default -> false;
        };
    }

    /** Called when a flush has reported a lost cache. Often another caller, which does not know yet, flushes next. */
    void onCacheLost(Caller told, Runnable afterAcknowledging) {
        Caller other = callers.get(1 + world.random.nextInt(CALLERS - 1));
        if (acknowledgementsDue == 0 && other != told && other.pending == null && !isClosing && world.oneIn(2)) {
            other.call(Kind.FLUSH, 0, 0, world.oneIn(2), _ -> other.thinkThenCall());
        }
        acknowledgeLater(afterAcknowledging);
    }

    /** Acknowledges the loss after a delay, during which the other callers go on. */
    private void acknowledgeLater(Runnable then) {
        acknowledgementsDue++;
        world.after(world.randomNanos(100 * MICROSECOND, 500 * MILLISECOND), () -> {
            acknowledgementsDue--;
            if (!isClosing) {
                world.note(this + " acknowledges a lost cache");
                diskHandle.onAcknowledged();
                device.acknowledgeCacheLoss();
                then.run();
            }
        });
    }

    void onKilled() {
        isKilled = true;
        isClosing = true;
        callsLeft = 0;
        diskHandle.onKilled();
    }

    void close() {
        callers.forEach(Caller::checkUntouched);
        isClosing = true;
        world.note(this + " is being closed");
        Call flush = diskHandle.begin("the close of " + client.name, Kind.FLUSH, 0, 0);
        CompletableFuture<Void> closed = world.finish(this + " to close", device.closeAsync());
        if (closed.isCompletedExceptionally() && !isExpected(closed.exceptionNow())) {
            throw new AssertionError("closing " + this + " failed: " + closed.exceptionNow(), closed.exceptionNow());
        }
        diskHandle.end(flush, closed.isCompletedExceptionally() ? Call.Outcome.FAILED : Call.Outcome.SUCCEEDED, null);
    }

    private boolean arePathsSettled() {
        for (PathStatus path : device.paths()) {
            if (path.state() == State.FAILED) {
                if (!client.profile.options().controllerLossTimeout().isZero()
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

    /** Reads every block before it writes, since a write would hide wrong data. */
    private boolean probe() {
        int blockCount = diskHandle.disk.blockCount();
        boolean works = device.geometry().sizeBytes() == (long) blockCount * diskHandle.disk.blockSize;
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
        world.await(call.toString(), HostEnvironment.RECOVERY_NANOS, () -> !call.isPending());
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
        return "the device of " + client.name + " on " + diskHandle.disk;
    }
}
