package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.rbd.ImageOwnership.Announcement;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The thread that keeps an image open. It takes one step with each heartbeat, and after any failure reopens the image
 * with a new client. Its calls wait for the cluster without a timeout. Other threads use only the volatile fields and
 * the futures.
 */
final class ImageMonitor {
    private static final System.Logger LOG = System.getLogger(ImageMonitor.class.getPackageName());
    private static final int FAST_STEPS_PER_HEARTBEAT = 20;

    /**
     * Completes once it is known whether this target starts as the owner, or when the opener stops waiting. It fails if
     * the image cannot be opened.
     */
    final CompletableFuture<Void> started = new CompletableFuture<>();

    final CompletableFuture<Void> left = new CompletableFuture<>();
    final CompletableFuture<Void> closeRequested = new CompletableFuture<>();
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    volatile Announcement announcement = new Announcement(PeerHeartbeats.NONE, "");
    volatile List<String> peers = List.of();

    /** Empty if all is well. */
    volatile String problem = "";

    private final RbdOptions options;
    private final RbdImage.Id id;
    private final ImageIoLease lease;
    private final RbdBackend backend;
    private final Thread thread;
    private final MemorySegment scratch = ImageIoLease.newScratch();
    private volatile boolean leaving;
    private @Nullable RbdImage image;
    private @Nullable ImageOwnership ownership;
    private @Nullable VerifierThreads verifierThreads;

    ImageMonitor(RbdOptions options, RbdImage.Id id, ImageIoLease lease, RbdBackend backend) {
        this.options = options;
        this.id = id;
        this.lease = lease;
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
        closeRequested.complete(null);
        leave();
    }

    private void run() {
        try {
            while (!closeRequested.isDone()) {
                boolean stepAgain = false;
                try {
                    stepAgain = step();
                } catch (IOException | RuntimeException e) {
                    if (image == null && started.completeExceptionally(e)) {
                        return;
                    }
                    onFailure(e);
                }
                backend.publish();
                if (!stepAgain) {
                    waitForNextStep();
                }
            }
        } finally {
            stopServing();
            disconnect();
            lease.close();
            left.complete(null);
            ended.complete(null);
        }
    }

    private void waitForNextStep() {
        started.complete(null);
        if (leaving && (ownership == null || ownership.hasLeft())) {
            left.complete(null);
        }
        boolean soon = ownership != null && ownership.isChangingOwner();
        if (!closeRequested.isDone()) {
            LockSupport.parkNanos(options.gateway().heartbeatNanos / (soon ? FAST_STEPS_PER_HEARTBEAT : 1));
        }
    }

    private boolean step() throws IOException {
        long startNanos = System.nanoTime();
        RbdImage current = image != null ? image : connect();
        lease.reap(scratch);
        if (lease.lockLost) {
            throw new IOException("Ceph has blocklisted this target's client, or has taken its lock");
        }
        long sizeBytes = current.sizeBytes();
        lease.onMeasured(sizeBytes);
        backend.onMeasured(sizeBytes);
        if (ownership == null) { // A reader takes no lock, and renews its lease by reaching the cluster.
            current.rados.requireObject(id.header());
            lease.renew(startNanos + options.gateway().leaseNanos);
            problem = "";
            return false;
        }
        boolean stepAgain = ownership.step(announcement, leaving);
        peers = ownership.peers();
        problem = ownership.problem;
        return stepAgain;
    }

    private RbdImage connect() throws IOException {
        RbdImage opened = RbdImage.reopen(options, id, false);
        image = opened;
        opened.setEventFd(lease.eventFd);
        verifierThreads = new VerifierThreads(new ResultVerifier(opened, id));
        verifierThreads.start();
        lease.onNewClient(verifierThreads);
        if (options.readOnly()) {
            lease.enable(opened);
        } else {
            ownership = new ImageOwnership(opened, id, lease);
        }
        return opened;
    }

    private void onFailure(Exception failure) {
        problem = failure instanceof IOException ? String.valueOf(failure.getMessage()) : failure.toString();
        peers = List.of();
        if (stopServing()) {
            LOG.log(Level.WARNING, options.displayName() + ": this target no longer owns it: " + problem);
            backend.onOwnershipLost();
        }
        backend.publish();
        disconnect();
    }

    /** Returns whether this target was the owner. */
    private boolean stopServing() {
        lease.disable();
        return ownership != null && ownership.stopServing();
    }

    private void disconnect() {
        while (!lease.isDrained()) {
            lease.reap(scratch);
            LockSupport.parkNanos(options.gateway().heartbeatNanos / FAST_STEPS_PER_HEARTBEAT);
        }
        if (verifierThreads != null) {
            verifierThreads.stop();
        }
        try (RbdImage _ = image) {
            if (ownership != null) {
                ownership.withdraw();
            }
        } catch (IOException e) {
            LOG.log(Level.DEBUG, options.displayName() + ": the next owner must clear up: " + e.getMessage());
        }
        image = null;
        ownership = null;
        verifierThreads = null;
    }
}
