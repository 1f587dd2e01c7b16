package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.perf.Measurement;
import io.nvmf4j.cli.perf.Measurement.Disturbance;
import io.nvmf4j.cli.perf.Measurement.Result;
import io.nvmf4j.cli.perf.PerfStats;
import io.nvmf4j.cli.perf.Workload;
import io.nvmf4j.cli.perf.Workload.Access;
import io.nvmf4j.cli.perf.Workload.Api;
import io.nvmf4j.cli.selftest.SelftestReport.Speed;
import io.nvmf4j.cli.selftest.SelftestStep.Done;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The steps that run one of {@code perf}'s workloads, each on a connection of its own.
 *
 * @param shape the workload, apart from its times and whether it verifies
 */
record WorkloadSteps(ScratchNamespace namespace, Workload shape) {
    /** The reason that the library logs when the test drops a connection. */
    static final String ON_PURPOSE = "selftest dropped the connection on purpose";

    private static final int UNITS_PER_TASK = 8;
    private static final int MIN_DROPS = 2;
    private static final int MAX_DROPS = 10;

    /** On a read-only namespace it only reads, since nothing says what the data should be. */
    Done verify(Duration time, CompletableFuture<?> stop) throws IOException, InterruptedException {
        boolean writes = !namespace.geometry().readOnly();
        Measurement run = prepare(writes ? Access.RANDRW : Access.RANDREAD, Duration.ZERO, time, writes, stop);
        Result result = finish(run, options(), null);
        String shared = result.queues() < shape.queues()
                ? ", on the " + result.queues() + " of these queues that the target and the memlock limit allow"
                : "";
        return Done.passed((writes ? checked(result) : "the data is not checked") + shared);
    }

    Done measure(Duration time, CompletableFuture<?> stop) throws IOException, InterruptedException {
        Duration warmup = time.dividedBy(3);
        PerfStats stats = finish(prepare(shape.access(), warmup, time.minus(warmup), false, stop), options(), null)
                .stats();
        Speed speed = new Speed(
                shape.access(),
                shape.ioBytes(),
                shape.depth(),
                shape.api(),
                Math.round(stats.iops()),
                Math.round(stats.iops() * shape.ioBytes()),
                stats.latency());
        String detail = String.format(
                Locale.ROOT,
                "%,d IOPS, %s/s, mean %.1f us, p99 %.1f us",
                speed.iops(),
                Text.bytes(speed.bytesPerSecond()),
                speed.latencyUs().mean(),
                speed.latencyUs().p99());
        return new Done(false, detail, Optional.of(speed));
    }

    /** Drops the connection while verified I/O is in flight. No operation may fail, and no block may be wrong. */
    Done reconnect(Duration time, CompletableFuture<?> stop) throws IOException, InterruptedException {
        // Other vendors' targets cannot prove that their cache outlived a controller. The reads show whether it did.
        Options.Builder options = options()
                .controllerLossTimeout(namespace.given().controllerLossTimeout())
                .acceptLostCache(true);
        Measurement run = prepare(Access.RANDRW, Duration.ZERO, time, true, stop);
        AtomicInteger drops = new AtomicInteger();
        AtomicInteger losses = new AtomicInteger();
        Result result = finish(run, options, devices -> {
            RemoteDevice device = (RemoteDevice) devices.getFirst();
            device.addListener(new DeviceListener() {
                @Override
                public void onPathChanged(PathStatus path) {
                    losses.addAndGet(path.state() == State.RECONNECTING ? 1 : 0);
                }
            });
            long startNanos = System.nanoTime();
            while (run.awaitProgress() && drops.get() < MAX_DROPS) {
                long dueNanos = time.toNanos() / MAX_DROPS * (drops.get() + 1);
                if ((drops.get() >= MIN_DROPS && System.nanoTime() - startNanos > time.toNanos())
                        || !run.await(() -> System.nanoTime() - startNanos >= dueNanos)) {
                    return;
                }
                drops.incrementAndGet();
                Futures.await(device.dropConnections(ON_PURPOSE), "drop the connection", _ -> {});
                run.await(() -> device.paths().getFirst().state() != State.RECONNECTING);
            }
        });
        if (losses.get() > drops.get()) {
            throw new IOException("the connection was lost " + losses + " times, and the test dropped it only " + drops
                    + " times: the log has the reasons");
        }
        return Done.passed(drops + " reconnects, " + checked(result));
    }

    private Measurement prepare(
            Access access, Duration warmup, Duration time, boolean verify, CompletableFuture<?> stop) {
        Workload workload = new Workload(
                access,
                shape.api(),
                shape.ioBytes(),
                shape.depth(),
                shape.queues(),
                shape.connections(),
                shape.threads(),
                warmup,
                time,
                verify);
        Measurement run = new Measurement(workload, UNITS_PER_TASK);
        Futures.when(stop, _ -> run.cancel());
        return run;
    }

    private Result finish(Measurement run, Options.Builder options, @Nullable Disturbance disturbance)
            throws IOException, InterruptedException {
        Result result = run.run(() -> namespace.open(options.build()), disturbance);
        result.errors().throwFirst();
        return result;
    }

    private Options.Builder options() {
        return shape.api() == Api.POLLED
                ? namespace.options().polledQueues(shape.queues())
                : namespace.options().ioQueues(shape.queues()).polledQueues(0);
    }

    private static String checked(Result result) {
        return String.format(
                Locale.ROOT, "%,d %s matched", result.verified(), result.verified() == 1 ? "read" : "reads");
    }
}
