package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Spinner;
import io.nvmf4j.initiator.internal.model.Outcome;
import java.nio.channels.ClosedChannelException;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Completes the futures of one device, never on a reactor. Thread-safe. One task completes all futures that are ready,
 * which is much cheaper than a task for each. A user's callback may block. So if more futures are waiting, the task
 * starts another task before it completes the current future.
 */
final class FutureCompleter {
    /** A virtual thread for each task. */
    static final Executor VIRTUAL_THREADS = task -> Thread.ofVirtual()
            .name("nvmf4j-callback")
            .inheritInheritableThreadLocals(false)
            .start(task);

    private final AbstractDevice device;
    private final Executor executor;
    private final Queue<Call<?>> ready = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean taskPending = new AtomicBoolean();
    private final Set<AtomicReference<@Nullable Call<?>>> completing = ConcurrentHashMap.newKeySet();

    /** Only the task that has set {@link #taskPending} uses it. */
    private final Spinner spinner = new Spinner(FutureCompleter::yieldCarrierAndCore);

    FutureCompleter(AbstractDevice device, Executor executor) {
        this.device = device;
        this.executor = executor;
    }

    /** Creates the future that completes when the request has finished. */
    CompletableFuture<Void> futureOf(HandedOffRequest request) {
        return new Call<Void>(request) {
            @Override
            void succeed(boolean matched) {
                Futures.complete(this);
            }
        };
    }

    /** The same for a request that compares. */
    CompletableFuture<Boolean> comparisonOf(HandedOffRequest request) {
        return new Call<Boolean>(request) {
            @Override
            void succeed(boolean matched) {
                complete(matched);
            }
        };
    }

    /** Runs a blocking call on a thread of its own, as an active call of the device. */
    <T> CompletableFuture<T> resultOf(Callable<T> call) {
        CompletableFuture<T> result = new Uncancellable<>();
        if (!device.calls.tryEnter()) {
            return CompletableFuture.failedFuture(new ClosedChannelException());
        }
        try {
            executor.execute(() -> runInto(result, call));
            return result;
        } catch (RuntimeException | Error e) {
            device.calls.exit();
            throw e;
        }
    }

    /** Ends an admitted call whose caller gets an exception instead of the future, unless a task already ends it. */
    void withdraw(HandedOffRequest request) {
        if (request.whenFinished instanceof Call<?> call && (!call.queued || ready.remove(call))) {
            device.leave(request);
        }
    }

    private <T> void runInto(CompletableFuture<T> result, Callable<T> call) {
        try {
            T value;
            try {
                value = call.call();
            } finally {
                device.calls.exit();
            }
            result.complete(value);
        } catch (Exception | VirtualMachineError | LinkageError e) {
            result.completeExceptionally(e);
        }
    }

    /**
     * Once no call is active, waits briefly until the last futures are complete. A call stops being active before its
     * future completes, so that a dependent stage may close the device.
     */
    void awaitResults() {
        for (AtomicReference<@Nullable Call<?>> current : completing) {
            for (Call<?> call = current.get(); call != null && !call.isDone(); call = current.get()) {
                Thread.yield();
            }
        }
    }

    private void startTask() {
        if (!taskPending.get() && taskPending.compareAndSet(false, true)) {
            try {
                executor.execute(this::work);
            } catch (RuntimeException | Error e) {
                taskPending.set(false);
                throw e;
            }
        }
    }

    private void work() {
        taskPending.set(false);
        AtomicReference<@Nullable Call<?>> current = new AtomicReference<>();
        completing.add(current);
        for (Call<?> call; (call = next()) != null; ) {
            try {
                if (!ready.isEmpty()) {
                    startTask();
                }
            } catch (RuntimeException | VirtualMachineError _) {
                // No other task could start, so this one goes on alone.
            }
            current.setRelease(call);
            call.finish();
        }
        completing.remove(current);
    }

    /**
     * If only one call is active, it is probably the next step of a chain. Spinning for it briefly is quicker than
     * parking the carrier thread and starting another task. Meanwhile this task counts as the pending one.
     */
    private @Nullable Call<?> next() {
        if (ready.isEmpty() && awaitsLoneCall() && taskPending.compareAndSet(false, true)) {
            long nowNanos = System.nanoTime();
            spinner.onHandOver(nowNanos);
            while (ready.isEmpty() && awaitsLoneCall() && spinner.spin(nowNanos)) {
                nowNanos = System.nanoTime();
            }
            taskPending.set(false);
        }
        return ready.poll();
    }

    private boolean awaitsLoneCall() {
        return executor == VIRTUAL_THREADS && device.calls.hasOneCall();
    }

    private static void yieldCarrierAndCore() {
        Thread.yield();
        Libc.schedYield();
    }

    /** A command that was sent cannot be cancelled, and its buffer stays busy. */
    private static class Uncancellable<T> extends CompletableFuture<T> {
        @Override
        public boolean cancel(boolean mayInterruptIfRunning) {
            return false;
        }
    }

    /** The future of one request. It is run when the request has finished, and then waits for a task. */
    private abstract class Call<T> extends Uncancellable<T> implements Runnable {
        private final HandedOffRequest request;
        private boolean queued;

        Call(HandedOffRequest request) {
            this.request = request;
            request.whenFinished = this;
        }

        abstract void succeed(boolean matched);

        @Override
        public void run() {
            if (!queued) {
                ready.add(this);
                queued = true;
            }
            startTask();
        }

        void finish() {
            Throwable failure;
            try {
                failure = Outcome.isFailure(request.type, request.outcome)
                        ? device.failure(request.type, request.offsetBytes, request.lengthBytes, request.outcome)
                        : null;
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                failure = e;
            }
            device.leave(request);
            if (failure == null) {
                succeed(request.outcome == Outcome.OK);
            } else {
                completeExceptionally(failure);
            }
        }
    }
}
