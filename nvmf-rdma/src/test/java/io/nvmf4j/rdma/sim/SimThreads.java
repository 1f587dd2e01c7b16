package io.nvmf4j.rdma.sim;

import java.lang.management.ManagementFactory;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * Tells the devices which simulated thread calls them, and lets a set-up task wait in a slow call while the rest of the
 * simulation goes on. While any device is slow, each task gets a real thread. Only one thread ever runs at a time, and
 * each is resumed by the simulation, so a seed still replays exactly.
 */
public final class SimThreads {
    private static final long STUCK_SECONDS = 60;

    /** The simulation's clock. */
    @FunctionalInterface
    public interface Timers {
        void after(long delayNanos, Runnable action);
    }

    int slowDevices;

    private Runnable reactor;
    private Task task;

    /** Runs a turn of a reactor. The devices may run the given thread again, to let it race with a set-up task. */
    public void onReactor(Runnable thread, Runnable turn) {
        Runnable outer = reactor;
        reactor = thread;
        try {
            turn.run();
        } finally {
            reactor = outer;
        }
    }

    /** Runs a set-up task until it ends or waits in a slow call. The timers then resume it. */
    public void onSetUpThread(Runnable body, Timers timers) {
        if (slowDevices == 0) {
            body.run();
        } else {
            new Task(body, timers).resume();
        }
    }

    /** The reactor's thread that is running, or null. */
    Runnable reactor() {
        return reactor;
    }

    /** Whether the caller can wait. One that holds a monitor cannot, as the next task to want it would stop the run. */
    boolean canWait() {
        return task != null && reactor == null && !holdsMonitor();
    }

    boolean isOnTask() {
        return task != null;
    }

    void waitNanos(long nanos) {
        Task waiting = task;
        waiting.timers.after(nanos, waiting::resume);
        waiting.paused.release();
        waiting.resumed.acquireUninterruptibly();
    }

    private static boolean holdsMonitor() {
        long[] self = {Thread.currentThread().threadId()};
        return ManagementFactory.getThreadMXBean()
                        .getThreadInfo(self, true, false)[0]
                        .getLockedMonitors()
                        .length
                > 0;
    }

    private final class Task {
        final Timers timers;
        final Semaphore resumed = new Semaphore(0);
        final Semaphore paused = new Semaphore(0);
        private Throwable failure;

        Task(Runnable body, Timers timers) {
            this.timers = timers;
            Thread.ofPlatform().daemon().name("simulated set-up").start(() -> {
                resumed.acquireUninterruptibly();
                try {
                    body.run();
                } catch (RuntimeException | Error e) {
                    failure = e;
                } finally {
                    paused.release();
                }
            });
        }

        void resume() {
            task = this;
            resumed.release();
            try {
                SimFabric.require(
                        paused.tryAcquire(STUCK_SECONDS, TimeUnit.SECONDS),
                        "a set-up task waits for another, which is in a slow call");
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new AssertionError(e);
            } finally {
                task = null;
            }
            if (failure != null) {
                throw new AssertionError(failure.getMessage(), failure);
            }
        }
    }
}
