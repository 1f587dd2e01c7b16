package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.rdma.queue.DeviceCommands.Priority;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs steps on the set-up threads, one at a time and in order. Once their device is known, they count among its
 * {@link DeviceCommands}. An urgent step lends its priority to the steps before it. Thread-safe.
 */
public final class SerialExecutor {
    private static final System.Logger LOG = System.getLogger(SerialExecutor.class.getName());
    private static final InternalErrors ERRORS = new InternalErrors(LOG, "in the RDMA transport", Clock.SYSTEM);

    private record Task(Runnable action, Priority priority) {}

    private final Executor blocking;
    private final Supplier<@Nullable DeviceCommands> device;
    private final Queue<Task> waiting = new ArrayDeque<>();
    private final int[] waitingByPriority = new int[Priority.values().length];
    private DeviceCommands.@Nullable Call current;
    private volatile boolean ending;

    /** For steps that no device bounds. */
    public SerialExecutor(Executor blocking) {
        this(blocking, () -> null);
    }

    /** The supplier must not block. It returns null while the steps count against no device. */
    SerialExecutor(Executor blocking, Supplier<@Nullable DeviceCommands> device) {
        this.blocking = blocking;
        this.device = device;
    }

    /** For a step that nobody waits for. */
    public void run(Step step) {
        run(step, Runnable::run, failure -> {
            if (failure != null) {
                LOG.log(Level.WARNING, "RDMA teardown failed: " + failure.getMessage());
            }
        });
    }

    /** The future completes on the given executor. */
    public CompletableFuture<Void> submit(Step step, Executor replyOn) {
        CompletableFuture<Void> future = new CompletableFuture<>();
        run(step, replyOn, failure -> Futures.settle(future, failure));
        return future;
    }

    /** The outcome is called on the given executor, with the step's failure or null. Steps after a cut only release. */
    public void run(Step step, Executor replyOn, Consumer<@Nullable IOException> outcome) {
        run(ending ? Priority.RELEASE : Priority.SET_UP, step, replyOn, outcome);
    }

    public void run(Priority priority, Step step, Executor replyOn, Consumer<@Nullable IOException> outcome) {
        if (priority == Priority.CUT) {
            ending = true;
        }
        Runnable action = () -> {
            IOException failure = attempt(step);
            replyOn.execute(() -> outcome.accept(failure));
        };
        DeviceCommands.Call earlier;
        DeviceCommands.Call next = null;
        synchronized (this) {
            waiting.add(new Task(action, priority));
            waitingByPriority[priority.ordinal()]++;
            earlier = current;
            if (earlier == null) {
                next = advance();
            }
        }
        if (earlier != null) {
            earlier.raise(priority);
        } else if (next != null) {
            next.submit();
        }
    }

    /** A step calls this before it waits for the network, so that the device's other calls do not wait with it. */
    void stopCounting() {
        DeviceCommands.Call running;
        synchronized (this) {
            running = Objects.requireNonNull(current, "no step is running");
        }
        running.stopCounting();
    }

    /** Makes the next step the current one. The caller submits it, outside the lock. */
    private synchronized DeviceCommands.@Nullable Call advance() {
        if (waiting.isEmpty()) {
            current = null;
            return null;
        }
        int urgent = 0;
        while (waitingByPriority[urgent] == 0) {
            urgent++;
        }
        Task task = waiting.remove();
        waitingByPriority[task.priority().ordinal()]--;
        DeviceCommands commands = Objects.requireNonNullElseGet(device.get(), () -> new DeviceCommands(blocking));
        current = commands.new Call(() -> runAndAdvance(task), Priority.values()[urgent]);
        return current;
    }

    private void runAndAdvance(Task task) {
        try {
            task.action().run();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            ERRORS.report(e);
        } finally {
            DeviceCommands.Call next = advance();
            if (next != null) {
                next.submit();
            }
        }
    }

    private static @Nullable IOException attempt(Step step) {
        try {
            step.run();
            return null;
        } catch (IOException e) {
            return e;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            ERRORS.report(e);
            return new IOException("internal error: " + e, e);
        }
    }
}
