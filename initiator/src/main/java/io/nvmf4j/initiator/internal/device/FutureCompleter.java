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
 * Completes the futures of one device, off the reactors. Thread-safe. One task works through all that is ready, which is
 * much cheaper than a task for each. Since a user's stage may block, it first makes sure that a relief is on its way.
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

    /** Belongs to the task that stands in as the relief. */
    private final Spinner spinner = new Spinner(FutureCompleter::offerCarrierAndCore);

    FutureCompleter(AbstractDevice device, Executor executor) {
        this.device = device;
        this.executor = executor;
    }

    /** The future of a request that has entered the device's gate. */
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
     * Once the gate is empty, waits the moment until the last futures show their results. A call leaves the gate before
     * its future completes, so that a dependent stage may close the device.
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
                // This task goes on alone.
            }
            current.setRelease(call);
            call.finish();
        }
        completing.remove(current);
    }

    /**
     * When one call is under way, it is likely the next link of a chain, and waiting for it briefly is quicker than parking
     * the carrier and starting another task. This task is the relief meanwhile.
     */
    private @Nullable Call<?> next() {
        if (ready.isEmpty() && isLoneCallInside() && taskPending.compareAndSet(false, true)) {
            long nowNanos = System.nanoTime();
            spinner.onHandOver(nowNanos);
            while (ready.isEmpty() && isLoneCallInside() && spinner.spin(nowNanos)) {
                nowNanos = System.nanoTime();
            }
            taskPending.set(false);
        }
        return ready.poll();
    }

    private boolean isLoneCallInside() {
        return executor == VIRTUAL_THREADS && device.calls.hasOneCall();
    }

    private static void offerCarrierAndCore() {
        Thread.yield();
        Libc.schedYield();
    }

    /** A command cannot be called back, and its buffer stays busy. */
    private static class Uncancellable<T> extends CompletableFuture<T> {
        @Override
        public boolean cancel(boolean mayInterruptIfRunning) {
            return false;
        }
    }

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
