package io.nvmf4j.initiator.internal.fake;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import java.util.random.RandomGenerator;

/** A platform on the test's thread, with a clock that moves only while nothing else does. */
public final class FakeMachine implements Platform {
    private static final Duration FOR_EVER = Duration.ofDays(1);

    public final Map<String, FakeTarget> targets = new HashMap<>();
    public final List<Reactor> running = new ArrayList<>();
    public LockedMemory lockedMemory = new LockedMemory(LockedMemory.UNLIMITED);
    int openReactors;

    /** Runs before a callback's thread starts, and before a sleeping reactor is woken. A test makes it throw. */
    public Runnable beforeWaking = () -> {};

    /** Work for the set-up threads waits here while it is not null. */
    private Queue<Runnable> heldWork;

    private final Set<String> pausedThreads = new HashSet<>();
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    private long nowNanos;

    public Duration now() {
        return Duration.ofNanos(nowNanos);
    }

    public InitiatorRuntime host(boolean fencing) {
        return new InitiatorRuntime(this, new InitiatorRuntime.Tuning(fencing, false, 2, task -> {
            beforeWaking.run();
            tasks.add(task);
        }));
    }

    /** Lets time pass while nothing runs: inside a turn it makes that slow, and between turns it is a pause. */
    public void stall(Duration duration) {
        nowNanos += duration.toNanos();
    }

    public void pauseThread(String name, boolean paused) {
        pausedThreads.remove(name);
        if (paused) {
            pausedThreads.add(name);
        }
    }

    /** Further work for the set-up threads, which includes registering and closing, waits until it is released. */
    public void holdSetUpWork() {
        heldWork = new ArrayDeque<>();
    }

    /** Returns whether any work was waiting. */
    public boolean releaseSetUpWork() {
        Queue<Runnable> held = heldWork;
        heldWork = null;
        return tasks.addAll(held);
    }

    public void run(Duration duration) {
        runUntil(() -> false, nowNanos + duration.toNanos());
    }

    public void until(BooleanSupplier condition) {
        assertThat(runUntil(condition, nowNanos + FOR_EVER.toNanos()))
                .as("the condition came true")
                .isTrue();
    }

    public <T> T result(CompletableFuture<T> future) {
        until(future::isDone);
        return future.join();
    }

    public <T extends Throwable> T failure(CompletableFuture<?> future, Class<T> type) {
        until(future::isDone);
        assertThat(future.exceptionNow()).isInstanceOf(type);
        return type.cast(future.exceptionNow());
    }

    private boolean runUntil(BooleanSupplier condition, long endNanos) {
        while (!condition.getAsBoolean()) {
            if (step() == 0) {
                if (nowNanos >= endNanos) {
                    return false;
                }
                nowNanos +=
                        unpaused().stream().mapToLong(Reactor::nanosToNextTimer).reduce(endNanos - nowNanos, Math::min);
            }
        }
        return true;
    }

    private List<Reactor> unpaused() {
        return running.stream()
                .filter(reactor -> !pausedThreads.contains(reactor.name()))
                .toList();
    }

    private int step() {
        int work = 0;
        for (Runnable task; (task = tasks.poll()) != null; work++) {
            task.run();
        }
        for (Reactor reactor : unpaused()) {
            work += reactor.turn();
            if (reactor.isStopping()) {
                running.remove(reactor);
                reactor.close();
            }
        }
        return work;
    }

    @Override
    public Reactor startControlReactor(String name) {
        running.add(newReactor(name));
        return running.getLast();
    }

    @Override
    public Reactor startDataReactor(String name) {
        return startControlReactor(name);
    }

    @Override
    public Reactor newReactor(String name) {
        openReactors++;
        return new Reactor(name, () -> nowNanos, new NoDescriptors());
    }

    @Override
    public Executor blocking() {
        return task -> (heldWork == null ? tasks : heldWork).add(task);
    }

    @Override
    public RandomGenerator random() {
        return new SplittableRandom(1);
    }

    @Override
    public LockedMemory lockedMemory() {
        return lockedMemory;
    }

    @Override
    public InetAddress resolve(String host) throws IOException {
        return InetAddress.getByAddress(host, new byte[4]);
    }

    @Override
    public Transport transport(TransportType type) {
        return new Transport() {
            @Override
            public TransportType type() {
                return type;
            }

            @Override
            public boolean pinsMemory() {
                return type == TransportType.RDMA;
            }

            @Override
            public TargetCosts targetCosts(RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget) {
                throw new AssertionError("a host does not listen");
            }

            @Override
            public long pinnedBytesPerHostQueue(int entries, LockedMemory budget) {
                return pinsMemory() ? FakeSession.pinnedBytes(entries, budget) : 0;
            }

            @Override
            public TransportListener listen(
                    Platform platform, Reactor control, TransportListener.Settings settings, Acceptor acceptor) {
                throw new AssertionError("a host does not listen");
            }

            @Override
            public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
                var session =
                        new FakeSession(targets.get(settings.target().getHostString()), control, FakeMachine.this);
                session.settings = settings;
                return session;
            }
        };
    }

    private final class NoDescriptors implements Selector {
        @Override
        public Watch watch(int fd, Ready handler) {
            throw new AssertionError("nothing here has a descriptor");
        }

        @Override
        public int await(long timeoutNanos) {
            return 0;
        }

        @Override
        public void dispatch() {}

        @Override
        public void wake() {
            beforeWaking.run();
        }

        @Override
        public int fd() {
            return -1;
        }

        @Override
        public void close() {
            openReactors--;
        }
    }
}
