package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.interop.faults.CephDeployment.Gateway;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Two targets serve one Ceph image to our initiator under verified load. No call may fail, no flush may report a lost
 * cache, and the exported image must hold every acknowledged write. The three scenarios mostly wait for timers, so they
 * run at the same time.
 */
@Tag("slow")
class CephFailoverTest {
    private static final String IMAGE = "rbd:rbd/disk";
    private static final String ANY_PORT = "nvme+tcp://127.0.0.1:0";
    private static final Duration TAKEOVER = Duration.ofSeconds(30);
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();

    private static Future<?> killed;
    private static Future<?> paused;
    private static Future<?> stopped;

    private interface Faults {
        void inject(Run run) throws Exception;
    }

    @BeforeAll
    static void start(@TempDir Path directory) {
        killed = start(directory.resolve("killed"), CephFailoverTest::kill);
        paused = start(directory.resolve("paused"), CephFailoverTest::pause);
        stopped = start(directory.resolve("stopped"), CephFailoverTest::stopThenPauseCeph);
    }

    @AfterAll
    static void end() {
        THREADS.shutdownNow();
        THREADS.close();
    }

    @Test
    void theOwnerIsKilled() throws Exception {
        killed.get();
    }

    @Test
    void theOwnerIsPausedAndResumed() throws Exception {
        paused.get();
    }

    @Test
    void theOwnerIsStoppedAndThenTheClusterIsDown() throws Exception {
        stopped.get();
    }

    private static void kill(Run run) throws Exception {
        run.first.process().kill();

        assertThat(run.awaitOptimized(1)).isLessThan(TAKEOVER);
    }

    private static void pause(Run run) throws Exception {
        run.first.process().signal("STOP");
        assertThat(run.awaitOptimized(1)).isLessThan(TAKEOVER);
        run.awaitProgress();

        run.first.process().signal("CONT");

        run.awaitLog(run.first, "this target no longer owns it");
        run.awaitPaths(State.INACCESSIBLE, State.OPTIMIZED);
        run.awaitProgress();
        run.second.process().stop();
        run.awaitOptimized(0);
    }

    private static void stopThenPauseCeph(Run run) throws Exception {
        run.awaitPeers();
        run.first.process().stop();
        // The image was handed over before the stop ended, so there was no timeout to wait for and no write in doubt.
        assertThat(run.second.process().countLogged("this target owns it")).isOne();
        run.awaitProgress();

        run.ceph.shell("kill -s STOP $(cat ceph/mon.pid ceph/osd.pid)");
        run.awaitLog(run.second, "the Ceph cluster does not answer");
        run.awaitPaths(State.RECONNECTING, State.INACCESSIBLE);
        run.ceph.shell("kill -s CONT $(cat ceph/mon.pid ceph/osd.pid)");

        run.awaitOptimized(1);
        assertThat(run.second.process().countLogged("blocklisted")).isZero();
    }

    private static Future<?> start(Path directory, Faults faults) {
        return THREADS.submit(() -> {
            try (CephDeployment ceph = new CephDeployment(directory);
                    Journal journal = new Journal(directory.resolve("journal"))) {
                ceph.shell("rbd create disk --object-size 256K --size " + Journal.DISK_BYTES + "B");
                Run run = new Run(ceph, journal);
                run.awaitPaths(State.OPTIMIZED, State.INACCESSIBLE);
                run.awaitProgress();

                faults.inject(run);

                run.finish();
                ceph.shell("rbd export disk exported");
                journal.compare(directory.resolve("exported"));
            }
            return null;
        });
    }

    private static final class Run {
        final CephDeployment ceph;
        final Gateway first;
        final Gateway second;
        final BlockDevice device;
        final VerifiedLoad load;
        final CompletableFuture<Void> failure = new CompletableFuture<>();

        Run(CephDeployment ceph, Journal journal) throws Exception {
            this.ceph = ceph;
            first = ceph.serve(1, ANY_PORT, IMAGE);
            second = ceph.serve(2, ANY_PORT, IMAGE);
            // With this keep-alive timeout the host's own fencing ends before a takeover does, so it cannot hide a gap
            // in the fencing by Ceph.
            Options.Builder options = Options.builder().keepAliveTimeout(Duration.ofSeconds(2));
            device = BlockDevice.open(
                    first.device(1), options.addPath(second.device(1)).build());
            load = new VerifiedLoad(device, journal, failure::completeExceptionally);
        }

        void awaitProgress() {
            load.awaitProgress();
            failure.getNow(null);
        }

        Duration awaitOptimized(int path) {
            long startNanos = System.nanoTime();
            Gateway owner = path == 0 ? first : second;
            owner.process().until("its takeover", () -> states().get(path) == State.OPTIMIZED);
            return Duration.ofNanos(System.nanoTime() - startNanos);
        }

        void awaitPaths(State... wanted) {
            second.process().until("the paths " + List.of(wanted), () -> states().equals(List.of(wanted)));
        }

        /** A target hands an image over only to a peer whose heartbeat it has seen. Its discovery log then lists it. */
        void awaitPeers() {
            String port = Integer.toString(second.listener().getPort());
            first.process()
                    .until(
                            "the other target",
                            () -> Discovery.list(first.listener()).stream()
                                    .anyMatch(entry -> entry.service().equals(port)));
        }

        void awaitLog(Gateway gateway, String text) {
            gateway.process().until(text, () -> gateway.process().countLogged(text) > 0);
        }

        private List<State> states() {
            failure.getNow(null);
            return device.paths().stream().map(PathStatus::state).toList();
        }

        void finish() throws Exception {
            awaitProgress();
            load.stop();
            failure.getNow(null);
            device.close();
            assertThat(load.lostCaches).hasValue(0);
            assertThat(load.refusedAsFull).hasValue(0);
        }
    }
}
