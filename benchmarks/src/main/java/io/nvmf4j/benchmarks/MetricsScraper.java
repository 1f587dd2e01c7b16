package io.nvmf4j.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;

/** Reads a target's metrics on loopback, as Prometheus would, but once a second. */
record MetricsScraper(int port) {
    /** Scrapes for the length of a measurement, and fails if a scrape does. */
    <T> T during(SuspendedProcess.Run<T> measurement) throws IOException {
        CountDownLatch ended = new CountDownLatch(1);
        FutureTask<Integer> scrapes = new FutureTask<>(() -> {
            int count = 0;
            for (long waitMillis = 500; !ended.await(waitMillis, TimeUnit.MILLISECONDS); waitMillis = 1000) {
                scrape();
                count++;
            }
            return count;
        });
        Thread.ofPlatform().daemon().start(scrapes);
        try {
            T result = measurement.run();
            ended.countDown();
            if (scrapes.get() == 0) {
                throw new IOException("the run ended before the first scrape");
            }
            return result;
        } catch (InterruptedException | ExecutionException e) {
            throw new IOException("cannot scrape the target", e);
        } finally {
            ended.countDown();
        }
    }

    private void scrape() throws IOException {
        try (InputStream page =
                URI.create("http://127.0.0.1:" + port + "/metrics").toURL().openStream()) {
            if (!new String(page.readAllBytes(), UTF_8).contains(TargetProcess.NQN)) {
                throw new IOException("the metrics do not name the subsystem");
            }
        }
    }
}
