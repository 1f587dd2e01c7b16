package io.nvmf4j.interop.sim.world;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.sim.SimFabric;
import io.nvmf4j.tcp.sim.SimNetwork;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.PriorityQueue;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;

/**
 * The clock, the networks and the only source of randomness in one run. One thread owns it, and every object of the
 * simulation. Each round runs a random subset of the runnable work, in random order. When nothing is runnable, the
 * clock jumps to the next timer.
 */
public final class World {
    public static final long MICROSECOND = 1000;
    public static final long MILLISECOND = 1000 * MICROSECOND;
    public static final long SECOND = 1000 * MILLISECOND;

    /** How late a timer may fire. It also keeps the timers that poll every millisecond cheap. */
    private static final long TIMER_SLACK_NANOS = 20 * MILLISECOND;

    private static final int MAX_ROUNDS_PER_WAIT = 2_000_000;

    private record Event(long atNanos, long order, Runnable action) {}

    public final SplittableRandom random;
    public final SimFabric fabric;
    public final SimNetwork network;
    final List<SimProcess> processes = new ArrayList<>();
    public final EventCounts counts;
    public long nowNanos;

    private final PrintStream trace;
    private final PriorityQueue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::atNanos).thenComparingLong(Event::order));
    private final List<Runnable> runnable = new ArrayList<>();
    private final int regionsBefore = liveRegions();
    private long order;
    private long hash;
    private AssertionError failure;

    /** The trace may be null. */
    public World(long seed, EventCounts counts, PrintStream trace) {
        this.random = new SplittableRandom(seed);
        this.fabric = new SimFabric(seed);
        this.network = new SimNetwork(random);
        this.counts = counts;
        this.trace = trace;
    }

    /** A hash of every round and note so far. A replay must give the same. */
    public long hash() {
        return hash;
    }

    /** Returns a rising number that orders events, also within one instant. */
    public long nextOrder() {
        return ++order;
    }

    public boolean oneIn(int count) {
        return random.nextInt(count) == 0;
    }

    public int pick(int... choices) {
        return choices[random.nextInt(choices.length)];
    }

    public <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    /** A random duration, in which each order of magnitude is equally likely. */
    public long randomNanos(long leastNanos, long mostNanos) {
        return (long) (leastNanos * StrictMath.pow((double) mostNanos / leastNanos, random.nextDouble()));
    }

    public void after(long delayNanos, Runnable action) {
        events.add(new Event(nowNanos + delayNanos, nextOrder(), action));
    }

    public void note(String text) {
        mix(text.hashCode());
        show(text);
    }

    /** For text that is in the trace but not in its hash. */
    public void show(String text) {
        if (trace != null) {
            trace.printf(Locale.ROOT, "%12.6f  %s%n", (double) nowNanos / SECOND, text);
        }
    }

    public boolean isTraced() {
        return trace != null;
    }

    /** Ends the run after this round. It does not throw, because a future would swallow that. */
    public void fail(String violation, Throwable cause) {
        show("VIOLATION: " + violation);
        failure = failure == null ? new AssertionError(violation, cause) : failure;
    }

    public void fail(String violation) {
        fail(violation, null);
    }

    /** Runs until the future completes, normally or not. */
    public <T> CompletableFuture<T> finish(String what, CompletableFuture<T> future) {
        await(what, 300 * SECOND, future::isDone);
        return future;
    }

    public void await(String what, long withinNanos, BooleanSupplier condition) {
        long deadlineNanos = nowNanos + withinNanos;
        for (int rounds = 0; failure == null && !condition.getAsBoolean(); rounds++) {
            if (rounds == MAX_ROUNDS_PER_WAIT) {
                fail("something spins while waiting for " + what);
            } else if (!round() && !condition.getAsBoolean() && !jump(deadlineNanos)) {
                fail("waited in vain for " + what);
            }
        }
        if (failure != null) {
            throw failure;
        }
    }

    /** Runs the action once the condition holds. The condition is polled with back-off. */
    public void when(BooleanSupplier condition, Runnable action) {
        when(condition, action, 100 * MICROSECOND);
    }

    private void when(BooleanSupplier condition, Runnable action, long pauseNanos) {
        if (condition.getAsBoolean()) {
            action.run();
        } else {
            after(pauseNanos, () -> when(condition, action, Math.min(4 * pauseNanos, SECOND / 2)));
        }
    }

    /** Fails the run if the future does, since nobody else may look at it. */
    public void expect(String what, CompletableFuture<?> step) {
        var _ = step.whenComplete((_, thrown) -> {
            if (thrown != null) {
                fail(what + " failed: " + thrown, thrown);
            }
        });
    }

    public boolean isEmpty() {
        return processes.isEmpty();
    }

    public CompletableFuture<Void> delay(long nanos) {
        CompletableFuture<Void> over = new CompletableFuture<>();
        after(nanos, () -> over.complete(null));
        return over;
    }

    public void pass(long nanos) {
        await("time to pass", nanos + SECOND, delay(nanos)::isDone);
    }

    /** How many regions were allocated in this world and not freed. */
    public int regions() {
        return liveRegions() - regionsBefore;
    }

    public void checkNoLeaks() {
        List<String> open = fabric.openObjects();
        if (!open.isEmpty() || network.openDescriptors() != 0 || regions() != 0) {
            throw new AssertionError(
                    "leaked " + network.openDescriptors() + " sockets, " + regions() + " regions and " + open);
        }
    }

    /** Runs one round, and returns false if nothing was runnable. */
    private boolean round() {
        nowNanos += 1 + random.nextLong(20 * MICROSECOND);
        boolean busy = false;
        while (!events.isEmpty() && events.element().atNanos() <= nowNanos) {
            events.remove().action().run();
            busy = true;
        }
        int fabricSteps = 1 + random.nextInt(8);
        while (fabricSteps-- > 0 && fabric.step(random)) {
            busy = true;
        }
        busy |= network.step();
        runnable.clear();
        for (SimProcess process : processes) {
            process.addRunnable(runnable);
        }
        Collections.shuffle(runnable, random);
        for (Runnable step : runnable) {
            if (!oneIn(4)) {
                step.run();
            }
        }
        mix(nowNanos + runnable.size());
        return busy || !runnable.isEmpty();
    }

    private boolean jump(long deadlineNanos) {
        long timerNanos = Long.MAX_VALUE;
        for (SimProcess process : processes) {
            timerNanos = Math.min(timerNanos, process.wakeNanos());
        }
        if (timerNanos <= deadlineNanos && timerNanos - nowNanos > MILLISECOND / 2) {
            timerNanos += random.nextLong(TIMER_SLACK_NANOS);
        }
        long nextNanos = Math.min(
                timerNanos, events.isEmpty() ? Long.MAX_VALUE : events.element().atNanos());
        if (nextNanos > deadlineNanos) {
            return false;
        }
        nowNanos = Math.max(nowNanos, nextNanos);
        return true;
    }

    private static int liveRegions() {
        try {
            Field ids = Region.class.getDeclaredField("IDS");
            ids.setAccessible(true);
            return ((BitSet) ids.get(null)).cardinality();
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("cannot count the regions", e);
        }
    }

    private void mix(long value) {
        hash = Long.rotateLeft(hash ^ value, 23) * 0x9E3779B97F4A7C15L;
    }
}
