package io.nvmf4j.core.reactor;

import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.reactor.ReactorLoad.Activity;
import java.io.IOException;
import java.time.Duration;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A run-to-completion event loop. It has no thread of its own: a {@link ReactorThread}, a library user's thread or a
 * test calls {@link #turn} and {@link #sleep}. That thread owns the reactor and everything on it. Other threads may
 * call only {@link #execute}, {@link #wake}, {@link #stop} and {@link #load}.
 */
public final class Reactor implements Executor {
    /** A reactor that is too busy to sleep still checks its descriptors this often. */
    private static final long SELECT_PERIOD_NANOS = 1_000_000;

    private static final int MAX_TASKS_PER_TURN = 256;
    private static final Poller[] NO_POLLERS = {};

    private final String name;
    private final Clock clock;
    private final Selector selector;
    private final InternalErrors errors;
    private final Queue<Runnable> mailbox = new ConcurrentLinkedQueue<>();
    private final PriorityQueue<Timer> timers = new PriorityQueue<>();
    private final Map<Poller.Stage, Set<Poller>> stages = new EnumMap<>(Poller.Stage.class);
    private final Map<Object, Object> locals = new HashMap<>();
    private final AtomicBoolean asleep = new AtomicBoolean();
    private final ReactorLoad load;

    /** The pollers of all stages, in order. A change sets it to null, so that many changes cost one new array. */
    private Poller @Nullable [] pollers = NO_POLLERS;

    private long nowNanos;
    private long selectedNanos;
    private long timersStarted;
    private volatile boolean stopping;
    private volatile CpuPlacement placement = CpuPlacement.ANYWHERE;

    public Reactor(String name, Clock clock, Selector selector) {
        this.name = name;
        this.clock = clock;
        this.selector = selector;
        this.errors = new InternalErrors(System.getLogger(Reactor.class.getName()), "on " + name, clock);
        this.nowNanos = clock.nanoTime();
        this.selectedNanos = nowNanos;
        this.load = new ReactorLoad(clock, nowNanos);
    }

    public String name() {
        return name;
    }

    public ReactorLoad load() {
        return load;
    }

    /** Where its thread runs, and so where its memory belongs. Any thread may ask. */
    public CpuPlacement placement() {
        return placement;
    }

    /** Records the placement, before the reactor has queues. Whoever runs the reactor confines the thread. */
    public void setPlacement(CpuPlacement placement) {
        this.placement = placement;
    }

    /** The time at which this turn began. */
    public long nowNanos() {
        return nowNanos;
    }

    /** The current time, for the rare check that must notice a pause within this turn. */
    public Clock clock() {
        return clock;
    }

    /** Runs a task on the owning thread, in a later turn or later in this one. For the control path: it allocates. */
    @Override
    public void execute(Runnable task) {
        mailbox.add(task);
        wake();
    }

    /** Runs a task that somebody waits for. If it throws, {@code onFailure} runs next and must end that wait. */
    public void execute(Runnable task, Consumer<RuntimeException> onFailure) {
        execute(() -> run(task, onFailure));
    }

    /** Wakes the reactor if it sleeps. Publish the work with a volatile write first. */
    public void wake() {
        if (asleep.get() && asleep.compareAndSet(true, false)) {
            selector.wake();
        }
    }

    public Timer timer(Runnable action) {
        return new Timer(this, action);
    }

    /** Makes a timer and starts it. */
    public Timer after(Duration delay, Runnable action) {
        Timer timer = timer(action);
        timer.start(delay);
        return timer;
    }

    public Selector.Watch watch(int fd, Selector.Ready handler) throws IOException {
        return selector.watch(fd, handler);
    }

    public void add(Poller.Stage stage, Poller poller) {
        stages.computeIfAbsent(stage, _ -> new LinkedHashSet<>()).add(poller);
        pollers = null;
    }

    /** Takes effect with the next pass over the pollers. The removed poller may still be called in the current pass. */
    public void remove(Poller poller) {
        stages.values().forEach(stage -> stage.remove(poller));
        pollers = null;
    }

    /** Objects that the users of this reactor share, such as a poller or a ring, under keys of their choice. */
    public Map<Object, Object> locals() {
        return locals;
    }

    /** Runs the mailbox, the pollers and the timers, then flushes. Returns how much was done. */
    public int turn() {
        nowNanos = clock.nanoTime();
        int work = runMailbox();
        for (Poller poller : pollers()) {
            try {
                work += poller.poll();
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                fail(poller, e);
            }
        }
        if (nowNanos - selectedNanos >= SELECT_PERIOD_NANOS) {
            work += selectNow();
        }
        work += runTimers();
        flush();
        load.enter(work > 0 ? Activity.WORKING : Activity.SPINNING, nowNanos);
        return work;
    }

    /** Flushes the pollers, later stages first, because a backend's submission may complete work for the network. */
    public void flush() {
        Poller[] current = pollers();
        for (int i = current.length - 1; i >= 0; i--) {
            try {
                current[i].flush();
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                fail(current[i], e);
            }
        }
    }

    /** Calls the handlers of ready descriptors without waiting: one system call. Not for use inside such a handler. */
    public int selectNow() {
        return select(0);
    }

    /** Arms the pollers, polls once more, and waits until there is work or the time is up. Call {@link #turn} next. */
    public void sleep(long maxNanos) {
        long nanos = prepareSleep(maxNanos);
        if (nanos > 0) {
            finishSleep(nanos);
        }
    }

    /**
     * The first half of {@link #sleep}, for an owner that must not wait in native code. It returns how long the owner may
     * wait for {@link #readinessFd}, or 0 if there is work. After such a wait, call {@code finishSleep(0)}.
     */
    public long prepareSleep(long maxNanos) {
        asleep.set(true);
        boolean armed = true;
        for (Poller poller : pollers()) {
            try {
                armed &= poller.arm();
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                fail(poller, e);
            }
        }
        long nanos =
                armed && turn() == 0 && mailbox.isEmpty() && !stopping ? Math.min(maxNanos, nanosToNextTimer()) : 0;
        if (nanos <= 0) {
            asleep.set(false);
            return 0;
        }
        return nanos;
    }

    /** The second half of {@link #sleep}. */
    public void finishSleep(long timeoutNanos) {
        select(timeoutNanos);
        asleep.set(false);
    }

    public int readinessFd() {
        return selector.fd();
    }

    /** {@link Long#MAX_VALUE} when no timer runs. */
    public long nanosToNextTimer() {
        Timer next = timers.peek();
        return next == null ? Long.MAX_VALUE : next.deadlineNanos - nowNanos;
    }

    /** Asks the thread that runs this reactor to close it, once the tasks that were sent before have run. */
    public void stop() {
        execute(() -> stopping = true);
    }

    public boolean isStopping() {
        return stopping;
    }

    /** Releases the selector. Everything on the reactor must have ended. */
    public void close() {
        selector.close();
        errors.settle();
    }

    void start(Timer timer, long delayNanos) {
        cancel(timer);
        timer.deadlineNanos = nowNanos + Math.max(delayNanos, 1);
        timer.order = timersStarted++;
        timer.running = true;
        timers.add(timer);
    }

    void cancel(Timer timer) {
        if (timer.running) {
            timer.running = false;
            timers.remove(timer);
        }
    }

    private Poller[] pollers() {
        return pollers != null ? pollers : listPollers();
    }

    /** If the heap is full, this pass has no pollers. The reactor stays awake, and the next pass tries again. */
    private Poller[] listPollers() {
        try {
            pollers = stages.values().stream().flatMap(Set::stream).toArray(Poller[]::new);
            return pollers;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            report(e);
            wake();
            return NO_POLLERS;
        }
    }

    private int select(long timeoutNanos) {
        selectedNanos = nowNanos;
        try {
            if (timeoutNanos > 0) {
                load.enter(Activity.SLEEPING, nowNanos);
            }
            int ready = selector.await(timeoutNanos);
            if (timeoutNanos > 0) {
                selectedNanos = nowNanos = clock.nanoTime();
                load.enter(Activity.WORKING, nowNanos);
            }
            selector.dispatch();
            return ready;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            report(e);
            return 1;
        }
    }

    private int runMailbox() {
        int count = 0;
        for (Runnable task; count < MAX_TASKS_PER_TURN && (task = mailbox.poll()) != null; count++) {
            run(task);
        }
        return count;
    }

    private int runTimers() {
        int count = 0;
        for (; nanosToNextTimer() <= 0; count++) {
            Timer timer = timers.remove();
            timer.running = false;
            run(timer.action);
        }
        return count;
    }

    private void run(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            report(e);
        }
    }

    private void run(Runnable task, Consumer<RuntimeException> onFailure) {
        try {
            task.run();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            report(e);
            onFailure.accept(unchecked(e));
        }
    }

    private static RuntimeException unchecked(Throwable cause) {
        return cause instanceof RuntimeException plain ? plain : new IllegalStateException(cause);
    }

    private void fail(Poller poller, Throwable cause) {
        report(cause);
        try {
            poller.fail(unchecked(cause));
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            report(e);
        }
    }

    /**
     * Logs a bug and carries on. A full heap or a class that fails to load may be temporary, and if this thread ended,
     * every call that waits for it would hang.
     */
    public void report(Throwable cause) {
        errors.report(cause);
    }
}
