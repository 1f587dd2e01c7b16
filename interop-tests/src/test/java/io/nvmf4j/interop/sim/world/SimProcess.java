package io.nvmf4j.interop.sim.world;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;

/** One simulated process: its threads, its memlock limit and its transports. */
public final class SimProcess implements Platform {
    public final List<SimThread> threads = new ArrayList<>();

    /** How many active faults pause the whole process. */
    public int pauses;

    private final World world;
    private final String name;
    private final LockedMemory lockedMemory;
    private final long unlockedBytes;
    private final List<Transport> transports;
    private final List<Runnable> tasks = new ArrayList<>();
    private final Runnable runOneTask = this::runOneTask;
    private int tasksInCalls;

    /** A task whose slow call has ended. */
    private record Resume(Runnable task) implements Runnable {
        @Override
        public void run() {
            task.run();
        }
    }

    public SimProcess(World world, String name, long memlockBytes, Transport... transports) {
        this.world = world;
        this.name = name;
        this.lockedMemory = new LockedMemory(memlockBytes);
        this.unlockedBytes = lockedMemory.availableBytes();
        this.transports = List.of(transports);
        world.processes.add(this);
    }

    void addRunnable(List<Runnable> runnable) {
        if (pauses > 0) {
            return;
        }
        for (SimThread thread : threads) {
            if (thread.canRun()) {
                runnable.add(thread);
            }
        }
        for (int i = 0; i < tasks.size(); i++) {
            runnable.add(runOneTask);
        }
    }

    long wakeNanos() {
        long earliest = Long.MAX_VALUE;
        for (int i = 0; pauses == 0 && i < threads.size(); i++) {
            earliest = Math.min(earliest, threads.get(i).wakeNanos());
        }
        return earliest;
    }

    /** Lets every thread run, paused or not, so that the process can close down. */
    public void kill() {
        threads.forEach(thread -> thread.killed = true);
    }

    /** The newest reactor that has no thread yet, such as that of a polled queue. */
    public SimThread newestPollingThread() {
        return threads.reversed().stream()
                .filter(thread -> !thread.hasThread() && !thread.isClosed())
                .findFirst()
                .orElseThrow();
    }

    public boolean hasEnded() {
        return tasks.isEmpty() && tasksInCalls == 0 && threads.stream().allMatch(SimThread::isClosed);
    }

    public long lockedBytes() {
        return unlockedBytes - lockedMemory.availableBytes();
    }

    /** Removes the ended process from the world, and checks that it has released its locked memory. */
    public void exit() {
        world.processes.remove(this);
        if (lockedBytes() != 0) {
            world.fail("the " + name + " leaked " + lockedBytes() + " bytes of locked memory");
        }
    }

    @Override
    public Reactor startControlReactor(String reactorName) {
        Reactor reactor = newReactor(reactorName);
        threads.getLast().drive(() -> true, reactor::turn);
        return reactor;
    }

    @Override
    public Reactor startDataReactor(String reactorName) {
        return startControlReactor(reactorName);
    }

    @Override
    public Reactor newReactor(String reactorName) {
        threads.removeIf(SimThread::isClosed);
        threads.add(new SimThread(world, reactorName));
        return threads.getLast().reactor;
    }

    @Override
    public Executor blocking() {
        return tasks::add;
    }

    @Override
    public RandomGenerator random() {
        return world.random;
    }

    @Override
    public LockedMemory lockedMemory() {
        return lockedMemory;
    }

    @Override
    public MemoryLimits memory() {
        return new MemoryLimits(4L << 30, 16L << 30);
    }

    @Override
    public InetAddress resolve(String host) {
        return InetAddress.ofLiteral(host);
    }

    @Override
    public Transport transport(TransportType type) {
        return transports.stream()
                .filter(transport -> transport.type() == type)
                .findFirst()
                .orElseThrow();
    }

    private void runOneTask() {
        Runnable task = tasks.remove(world.random.nextInt(tasks.size()));
        if (task instanceof Resume) {
            task.run();
        } else {
            LogTap.Listener log = LogTap.LISTENER.get();
            Runnable logged = () -> {
                LogTap.LISTENER.set(log); // While a device is slow, a task has a thread of its own.
                task.run();
            };
            world.fabric.threads.onSetUpThread(logged, this::resumeAfter);
        }
    }

    private void resumeAfter(long nanos, Runnable resume) {
        tasksInCalls++;
        world.after(nanos, () -> {
            tasksInCalls--;
            tasks.add(new Resume(resume));
        });
    }
}
