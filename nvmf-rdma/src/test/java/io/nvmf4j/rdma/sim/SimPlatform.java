package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;

/**
 * Reactors, blocking tasks and a clock over a {@link SimFabric}, all on the caller's thread and ordered by one seed. A
 * reactor sleeps as a real one does, so a forgotten notification shows as a stall. Time passes only when asked to.
 */
public final class SimPlatform implements Platform {
    private static final int MAX_STEPS = 5_000_000;

    private final SimFabric fabric;
    private final Transport transport;
    private final LockedMemory lockedMemory;
    private final Random random;
    private final List<Stepped> reactors = new ArrayList<>();
    private final List<Runnable> blocked = new ArrayList<>();
    private final PriorityQueue<SlowCall> slowCalls =
            new PriorityQueue<>(Comparator.comparingLong(SlowCall::endNanos).thenComparingInt(SlowCall::order));
    private int slowCallCount;
    private long nowNanos;

    private record SlowCall(long endNanos, int order, Runnable resume) {}

    /** The platform of one end. Several ends can share it if each is handed its own transport. */
    public SimPlatform(SimFabric fabric, Transport transport, LockedMemory lockedMemory, long seed) {
        this.fabric = fabric;
        this.transport = transport;
        this.lockedMemory = lockedMemory;
        this.random = new Random(seed);
    }

    /** While set, the reactor gets no turn, like a thread that is busy elsewhere. */
    public void pause(Reactor reactor, boolean on) {
        reactors.stream().filter(stepped -> stepped.reactor == reactor).forEach(stepped -> stepped.paused = on);
    }

    /** Lets one thing happen, and returns false if nothing can until time passes. */
    public boolean step() {
        List<Runnable> choices = fabric.choices();
        reactors.stream().filter(Stepped::canRun).forEach(stepped -> choices.add(stepped));
        for (Runnable task : blocked) {
            choices.add(() -> {
                blocked.remove(task);
                fabric.threads.onSetUpThread(
                        task,
                        (nanos, resume) -> slowCalls.add(new SlowCall(nowNanos + nanos, ++slowCallCount, resume)));
            });
        }
        if (!slowCalls.isEmpty() && slowCalls.element().endNanos() <= nowNanos) {
            choices.add(() -> slowCalls.remove().resume().run());
        }
        if (!choices.isEmpty()) {
            choices.get(random.nextInt(choices.size())).run();
        }
        return !choices.isEmpty();
    }

    /** Runs until nothing can happen without time passing. */
    public void settle() {
        for (int steps = 0; step(); steps++) {
            SimFabric.require(steps < MAX_STEPS, "the simulation never comes to rest");
        }
    }

    /** Lets this much time pass, from one timer to the next. */
    public void pass(Duration time) {
        long endNanos = nowNanos + time.toNanos();
        settle();
        while (nowNanos < endNanos) {
            nowNanos = Math.min(
                    slowCalls.isEmpty()
                            ? endNanos
                            : Math.min(endNanos, slowCalls.element().endNanos()),
                    reactors.stream()
                            .filter(stepped -> !stepped.paused)
                            .mapToLong(stepped -> stepped.wakeNanos)
                            .min()
                            .orElse(endNanos));
            settle();
        }
    }

    @Override
    public Reactor startControlReactor(String name) {
        Stepped stepped = new Stepped(name);
        reactors.add(stepped);
        return stepped.reactor;
    }

    @Override
    public Reactor startDataReactor(String name) {
        return startControlReactor(name);
    }

    @Override
    public Reactor newReactor(String name) {
        return new Stepped(name).reactor;
    }

    @Override
    public Executor blocking() {
        return blocked::add;
    }

    @Override
    public RandomGenerator random() {
        return random;
    }

    @Override
    public LockedMemory lockedMemory() {
        return lockedMemory;
    }

    @Override
    public InetAddress resolve(String host) {
        return InetAddress.ofLiteral(host);
    }

    @Override
    public Transport transport(TransportType type) throws IOException {
        if (type != transport.type()) {
            throw new IOException(type.scheme() + " is not simulated");
        }
        return transport;
    }

    private final class Stepped implements Selector, Runnable {
        final Reactor reactor;
        boolean paused;
        long wakeNanos;

        private final Map<Integer, Ready> watched = new LinkedHashMap<>();
        private List<Integer> ready = List.of();
        private boolean asleep;
        private boolean woken;

        Stepped(String name) {
            reactor = new Reactor(name, () -> nowNanos, this);
        }

        boolean canRun() {
            return !paused
                    && (!asleep
                            || woken
                            || nowNanos >= wakeNanos
                            || watched.keySet().stream().anyMatch(fabric::isReadable));
        }

        @Override
        public void run() {
            if (!paused && reactors.contains(this)) {
                fabric.threads.onReactor(this, this::turn);
            }
        }

        private void turn() {
            if (asleep) {
                asleep = false;
                reactor.finishSleep(1);
            }
            int work = reactor.turn();
            if (reactor.isStopping()) {
                reactor.close();
            } else if (work == 0) {
                long nanos = reactor.prepareSleep(Long.MAX_VALUE - nowNanos);
                asleep = nanos > 0;
                wakeNanos = nowNanos + nanos;
            }
        }

        @Override
        public Watch watch(int fd, Ready handler) {
            SimFabric.require(watched.put(fd, handler) == null, "a descriptor is watched twice");
            return new Watch() {
                @Override
                public void interest(boolean read, boolean write) {
                    SimFabric.require(read && !write, "RDMA descriptors are only read");
                }

                @Override
                public void cancel() {
                    watched.remove(fd);
                }
            };
        }

        @Override
        public int await(long timeoutNanos) {
            woken = false;
            ready = watched.keySet().stream().filter(fabric::isReadable).toList();
            return ready.size();
        }

        @Override
        public void dispatch() {
            for (int fd : ready) {
                Ready handler = watched.get(fd);
                if (handler != null) {
                    handler.onReady(true, false);
                }
            }
        }

        @Override
        public void wake() {
            woken = true;
        }

        @Override
        public int fd() {
            throw new UnsupportedOperationException("a simulated reactor cannot wait for another");
        }

        @Override
        public void close() {
            SimFabric.require(watched.isEmpty(), "a reactor was closed while it watched a descriptor");
            reactors.remove(this);
        }
    }
}
