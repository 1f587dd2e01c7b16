package io.nvmf4j.backends.rbd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Text;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.ConnectException;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/** A Ceph RBD image or snapshot, which other targets may have open too. Thread-safe. */
public final class RbdBackend implements ChannelBackend, SharedStorage {
    private static final System.Logger LOG = System.getLogger(RbdBackend.class.getPackageName());

    private final RbdOptions options;
    private final RbdImage.Id id;
    private final ImageIoLease lease;
    private final ImageMonitor monitor;
    private final AtomicLong sizeBytes;
    private final List<Observer> observers = new CopyOnWriteArrayList<>();

    /**
     * Set when a caller finds the image inaccessible. Observers must then be told when it is accessible again, even if
     * {@link #publish} never saw the gap.
     */
    private final AtomicBoolean seenInaccessible = new AtomicBoolean();

    private volatile long measuredBytes;
    private boolean wasAccessible;
    private Optional<String> loggedProblem = Optional.empty();

    private RbdBackend(RbdOptions options, RbdImage.Id id, long sizeBytes) throws IOException {
        this.options = options;
        this.id = id;
        this.sizeBytes = new AtomicLong(sizeBytes);
        this.measuredBytes = sizeBytes;
        this.lease = new ImageIoLease(sizeBytes);
        this.monitor = new ImageMonitor(options, id, lease, this);
    }

    public static RbdBackend open(RbdOptions options) throws IOException {
        RbdBackend backend;
        try (RbdImage image = RbdImage.find(options)) {
            image.requireServable();
            if (image.sizeBytes() == 0) {
                throw new IOException("it is smaller than one block: enlarge it with 'rbd resize'");
            }
            RbdAio.load();
            backend = new RbdBackend(options, image.id(), image.sizeBytes());
        } catch (IOException e) {
            throw withImageName(options, e);
        }
        backend.monitor.start();
        try {
            // The timeout completes the future itself, so that the monitor retries after any later failure.
            long timeoutNanos = options.gateway().peerTimeoutNanos;
            backend.monitor
                    .started
                    .completeOnTimeout(null, timeoutNanos, NANOSECONDS)
                    .join();
        } catch (CompletionException e) {
            backend.close();
            throw withImageName(
                    options, e.getCause() instanceof IOException cause ? cause : new IOException(e.getCause()));
        }
        backend.watchLease();
        return backend;
    }

    private static IOException withImageName(RbdOptions options, IOException cause) {
        String message = options.displayName() + ": " + cause.getMessage();
        IOException named = switch (cause) {
            case ConnectException _ -> new ConnectException(message);
            case FileNotFoundException _ -> new FileNotFoundException(message);
            default -> new IOException(message);
        };
        named.setStackTrace(cause.getStackTrace());
        return named;
    }

    /** Completes with whether the given future completed in time. */
    private static CompletableFuture<Boolean> within(CompletableFuture<Void> future, long nanos) {
        return future.thenApply(_ -> true).completeOnTimeout(false, nanos, NANOSECONDS);
    }

    /** Abandons the calls in flight once the lease expires. The monitor cannot, since the cluster blocks it then. */
    private void watchLease() {
        if (!monitor.ended.isDone()) {
            CompletableFuture.delayedExecutor(options.gateway().heartbeatNanos, NANOSECONDS, Runnable::run)
                    .execute(this::watchLease);
            if (!lease.hasLease()) {
                lease.abandonCalls();
            }
            publish();
        }
    }

    /** Tells the observers and the log of any change. */
    synchronized void publish() {
        boolean accessible = lease.isUsable();
        if ((accessible && seenInaccessible.getAndSet(false)) || accessible != wasAccessible) {
            wasAccessible = accessible;
            observers.forEach(Observer::onAccessChanged);
        }
        Optional<String> problem = problem();
        if (!problem.equals(loggedProblem)) {
            loggedProblem = problem;
            problem.ifPresent(text -> LOG.log(Level.WARNING, options.displayName() + ": " + text));
        }
    }

    void onMeasured(long bytes) {
        measuredBytes = bytes;
        if (sizeBytes.getAndAccumulate(bytes, Math::max) < bytes) {
            observers.forEach(Observer::onGrown);
        }
    }

    /** Blocks until no command that was queued before the loss can still be submitted. */
    void onOwnershipLost() {
        CompletableFuture<Void> all = Futures.all(observers.stream().map(Observer::onOwnershipLost));
        // A target that has stopped meanwhile never completes its future.
        CompletableFuture.anyOf(all, monitor.closeRequested).join();
    }

    @Override
    public boolean isAccessible() {
        if (lease.isUsable()) {
            return true;
        }
        seenInaccessible.set(true);
        return false;
    }

    @Override
    public Optional<String> problem() {
        String problem = monitor.problem;
        if (!problem.isEmpty()) {
            return Optional.of(problem);
        } else if (!lease.hasLease() || lease.hasAbandoned()) {
            return Optional.of("the Ceph cluster does not answer; see 'ceph status'");
        }
        return Optional.empty();
    }

    @Override
    public void watch(Observer observer) {
        observers.add(observer);
    }

    @Override
    public void unwatch(Observer observer) {
        observers.remove(observer);
    }

    @Override
    public void announce(String hostsDigest, String description) {
        monitor.announcement =
                new ImageOwnership.Announcement(hostsDigest.isEmpty() ? PeerHeartbeats.NONE : hostsDigest, description);
    }

    @Override
    public List<String> peers() {
        return monitor.peers;
    }

    @Override
    public CompletableFuture<?> leave() {
        monitor.leave();
        return within(monitor.left, closeTimeoutNanos());
    }

    private long closeTimeoutNanos() {
        return lease.hasLease() ? options.gateway().leaseNanos : options.gateway().heartbeatNanos;
    }

    @Override
    public long sizeBytes() {
        return sizeBytes.get();
    }

    /** The size as of the last heartbeat. */
    @Override
    public long measureBytes() {
        return measuredBytes;
    }

    @Override
    public void grow(long bytes) throws IOException {
        BlockChecks.checkSize(bytes, blockSize());
        if (bytes <= sizeBytes()) {
            return;
        }
        try (RbdImage image = RbdImage.reopen(options, id, true)) {
            if (image.sizeBytes() < bytes) {
                requireWritable();
                image.extend(bytes);
            }
        } catch (IOException e) {
            throw withImageName(options, e);
        }
        onMeasured(bytes);
    }

    @Override
    public int blockSize() {
        return options.blockSize();
    }

    /**
     * Includes the block size. A host that merged two targets with different block sizes into one disk would compute an
     * LBA for one, and send it to the other.
     */
    @Override
    public String identity() {
        return id.identity() + (blockSize() == BlockChecks.MAX_BLOCK_SIZE ? "" : "#" + blockSize());
    }

    @Override
    public boolean readOnly() {
        return options.readOnly();
    }

    /** The next owner would know nothing of a reservation. */
    @Override
    public boolean supportsReservations() {
        return false;
    }

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) throws IOException {
        return new RbdChannel(reactor, lease, readOnly());
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        long length = into.byteSize();
        BlockChecks.checkRange(this, offsetBytes, length);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment buffer = arena.allocate(length);
            callAndWait(Operation.READ, offsetBytes, length, buffer);
            into.copyFrom(buffer);
        }
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        long length = from.byteSize();
        BlockChecks.checkRange(this, offsetBytes, length);
        requireWritable();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment buffer = arena.allocate(length).copyFrom(from);
            callAndWait(Operation.WRITE, offsetBytes, length, buffer);
        }
    }

    /** Each write was durable when it returned. */
    @Override
    public void flush() {}

    @Override
    public void discard(long offsetBytes, long lengthBytes) throws IOException {
        clearRange(Operation.DISCARD, offsetBytes, lengthBytes);
    }

    @Override
    public void writeZeroes(long offsetBytes, long lengthBytes) throws IOException {
        clearRange(Operation.WRITE_ZEROES, offsetBytes, lengthBytes);
    }

    private void clearRange(Operation operation, long offsetBytes, long lengthBytes) throws IOException {
        BlockChecks.checkRange(this, offsetBytes, lengthBytes);
        requireWritable();
        for (long done = 0; done < lengthBytes; done += RbdChannel.MAX_CALL_BYTES) {
            long length = Math.min(lengthBytes - done, RbdChannel.MAX_CALL_BYTES);
            callAndWait(operation, offsetBytes + done, length, MemorySegment.NULL);
        }
    }

    private void requireWritable() throws IOException {
        if (readOnly()) {
            throw new IOException(options.displayName() + " is read-only");
        }
    }

    private void callAndWait(Operation operation, long offset, long length, MemorySegment buffer) throws IOException {
        String verb =
                operation == Operation.WRITE_ZEROES ? "zero" : operation.name().toLowerCase(Locale.ROOT);
        long image = lease.acquire();
        if (image == 0) {
            throw new IOException("cannot " + verb + " " + options.displayName() + ": "
                    + problem().orElse("this target does not own it"));
        }
        long result;
        try {
            MemorySegment handle = MemorySegment.ofAddress(image);
            result = switch (operation) {
                case READ -> Librbd.rbd_read(handle, offset, length, buffer);
                case WRITE -> Librbd.rbd_write(handle, offset, length, buffer);
                case DISCARD -> Librbd.rbd_discard(handle, offset, length);
                case WRITE_ZEROES -> Librbd.rbd_write_zeroes(handle, offset, length, 0, 0);
                case FLUSH -> 0;
            };
            if (result >= 0) {
                long error = lease.verifierThreads().verifier.verify(operation, offset, length, buffer.address());
                result = error < 0 ? error : result;
            }
            lease.checkForLostLock(result);
        } finally {
            lease.release();
        }
        RadosClient.check(result, verb + " " + options.displayName());
        if ((operation == Operation.READ || operation == Operation.WRITE) && result != length) {
            throw new IOException(options.displayName() + " has shrunk: restore its size");
        }
    }

    @Override
    public void close() {
        monitor.close();
        if (!within(monitor.ended, closeTimeoutNanos()).join()) {
            LOG.log(
                    Level.WARNING,
                    options.displayName() + ": the cluster does not answer, so its lock may have to be broken");
        }
    }

    @Override
    public String toString() {
        return options.displayName() + ", " + Text.bytes(sizeBytes()) + (readOnly() ? ", read-only" : "");
    }
}
