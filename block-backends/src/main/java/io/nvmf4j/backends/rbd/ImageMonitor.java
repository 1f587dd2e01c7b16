package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.rbd.ImageOwnership.Notice;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The thread that keeps an image open, beat by beat, and opens it with a new client after any failure. It makes all the calls
 * that wait for the cluster, for as long as that takes. Other threads use only the volatile fields and the futures.
 */
final class ImageMonitor {
    private static final System.Logger LOG = System.getLogger(ImageMonitor.class.getPackageName());
    private static final int STEPS_IN_TRANSIT = 20;

    /** Completes once it is known whether this target begins as the owner, or time is up. It fails if the image cannot be opened. */
    final CompletableFuture<Void> begun = new CompletableFuture<>();

    final CompletableFuture<Void> left = new CompletableFuture<>();
    final CompletableFuture<Void> closeAsked = new CompletableFuture<>();
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    volatile Notice notice = new Notice(PeerHeartbeats.NONE, "");
    volatile List<String> peers = List.of();

    /** Empty if all is well. */
    volatile String problem = "";

    private final RbdOptions options;
    private final RbdImage.Id id;
    private final ImageIoLease traffic;
    private final RbdBackend backend;
    private final Thread thread;
    private final MemorySegment scratch = ImageIoLease.newScratch();
    private volatile boolean leaving;
    private @Nullable RbdImage image;
    private @Nullable ImageOwnership ownership;
    private @Nullable Verification verification;

    ImageMonitor(RbdOptions options, RbdImage.Id id, ImageIoLease traffic, RbdBackend backend) {
        this.options = options;
        this.id = id;
        this.traffic = traffic;
        this.backend = backend;
        this.thread = Thread.ofPlatform().name("nvmf4j-rbd").daemon().unstarted(this::run);
    }

    void start() {
        thread.start();
    }

    void leave() {
        leaving = true;
        LockSupport.unpark(thread);
    }

    void close() {
        closeAsked.complete(null);
        leave();
    }

    private void run() {
        try {
            while (!closeAsked.isDone()) {
                boolean hurry = false;
                try {
                    hurry = step();
                } catch (IOException | RuntimeException e) {
                    if (image == null && begun.completeExceptionally(e)) {
                        return;
                    }
                    onFailure(e);
                }
                backend.publish();
                if (!hurry) {
                    rest();
                }
            }
        } finally {
            stopServing();
            disconnect();
            traffic.close();
            left.complete(null);
            ended.complete(null);
        }
    }

    private void rest() {
        begun.complete(null);
        if (leaving && (ownership == null || ownership.hasLeft())) {
            left.complete(null);
        }
        boolean soon = ownership != null && ownership.isInTransit();
        if (!closeAsked.isDone()) {
            LockSupport.parkNanos(options.gateway().beatNanos / (soon ? STEPS_IN_TRANSIT : 1));
        }
    }

    private boolean step() throws IOException {
        long begunNanos = System.nanoTime();
        RbdImage current = image != null ? image : connect();
        traffic.reap(scratch);
        if (traffic.hasLostLock()) {
            throw new IOException("Ceph has blocklisted this target's client, or has taken its lock");
        }
        long sizeBytes = current.sizeBytes();
        traffic.onMeasured(sizeBytes);
        backend.onMeasured(sizeBytes);
        ImageOwnership lock = ownership;
        if (lock == null) {
            current.cluster.requireObject(id.header());
            traffic.renew(begunNanos + options.gateway().leaseNanos);
            problem = "";
            return false;
        }
        boolean hurry = lock.step(notice, leaving);
        peers = lock.peers();
        problem = lock.problem();
        return hurry;
    }

    private RbdImage connect() throws IOException {
        RbdImage opened = RbdImage.reopen(options, id, false);
        image = opened;
        opened.signalThrough(traffic.eventFd);
        verification = new Verification(new ResultVerifier(options, opened, id));
        verification.start();
        traffic.onNewClient(verification);
        if (options.readOnly()) {
            traffic.open(opened);
        } else {
            ownership = new ImageOwnership(options, opened, id, traffic);
        }
        return opened;
    }

    private void onFailure(Exception failure) {
        problem = failure instanceof IOException ? String.valueOf(failure.getMessage()) : failure.toString();
        peers = List.of();
        if (stopServing()) {
            LOG.log(Level.WARNING, options.subject() + ": this target no longer owns it: " + problem);
            backend.onOwnershipLost();
        }
        backend.publish();
        disconnect();
    }

    /** Returns whether it was the owner. */
    private boolean stopServing() {
        traffic.shut();
        return ownership != null && ownership.stopServing();
    }

    private void disconnect() {
        while (!traffic.isDrained()) {
            traffic.reap(scratch);
            LockSupport.parkNanos(options.gateway().beatNanos / STEPS_IN_TRANSIT);
        }
        if (verification != null) {
            verification.stop();
        }
        try (RbdImage _ = image) {
            if (ownership != null) {
                ownership.withdraw();
            }
        } catch (IOException e) {
            LOG.log(Level.DEBUG, options.subject() + ": the next owner must clear up: " + e.getMessage());
        }
        image = null;
        ownership = null;
        verification = null;
    }
}
