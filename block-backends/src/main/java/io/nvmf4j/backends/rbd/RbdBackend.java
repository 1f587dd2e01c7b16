package io.nvmf4j.backends.rbd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.backends.generated.Librbd;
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
    private final ImageIoLease traffic;
    private final ImageMonitor keeper;
    private final AtomicLong sizeBytes;
    private final List<Observer> observers = new CopyOnWriteArrayList<>();

    /** Someone found it inaccessible, and must hear of its return even if no look in between saw it gone. */
    private final AtomicBoolean missed = new AtomicBoolean();

    private volatile long measuredBytes;
    private boolean wasAccessible;
    private Optional<String> loggedProblem = Optional.empty();

    private RbdBackend(RbdOptions options, RbdImage.Id id, long sizeBytes) throws IOException {
        this.options = options;
        this.id = id;
        this.sizeBytes = new AtomicLong(sizeBytes);
        this.measuredBytes = sizeBytes;
        this.traffic = new ImageIoLease(sizeBytes);
        this.keeper = new ImageMonitor(options, id, traffic, this);
    }

    public static RbdBackend open(RbdOptions options) throws IOException {
        RbdBackend backend;
        try (RbdImage image = RbdImage.find(options)) {
            image.requireFit();
            if (image.sizeBytes() == 0) {
                throw new IOException("it is smaller than one block: enlarge it with 'rbd resize'");
            }
            RbdAio.load();
            backend = new RbdBackend(options, image.id(), image.sizeBytes());
        } catch (IOException e) {
            throw named(options, e);
        }
        backend.keeper.start();
        try {
            backend.keeper
                    .begun
                    .completeOnTimeout(null, options.gateway().silenceNanos, NANOSECONDS)
                    .join();
        } catch (CompletionException e) {
            backend.close();
            throw named(options, e.getCause() instanceof IOException cause ? cause : new IOException(e.getCause()));
        }
        backend.watchLease();
        return backend;
    }

    private static IOException named(RbdOptions options, IOException cause) {
        String message = options.subject() + ": " + cause.getMessage();
        IOException named = switch (cause) {
            case ConnectException _ -> new ConnectException(message);
            case FileNotFoundException _ -> new FileNotFoundException(message);
            default -> new IOException(message);
        };
        named.setStackTrace(cause.getStackTrace());
        return named;
    }

    /** Completes with whether the future did so in time. */
    private CompletableFuture<Boolean> within(CompletableFuture<Void> future, long nanos) {
        return future.thenApply(_ -> true).completeOnTimeout(false, nanos, NANOSECONDS);
    }

    /** The keeper cannot, since it is stuck just when the lease runs out. */
    private void watchLease() {
        if (!keeper.ended.isDone()) {
            CompletableFuture.delayedExecutor(options.gateway().beatNanos, NANOSECONDS, Runnable::run)
                    .execute(this::watchLease);
            if (!traffic.hasLease()) {
                traffic.abandonCalls();
            }
            publish();
        }
    }

    /** Tells the observers and the log of any change. */
    synchronized void publish() {
        boolean accessible = traffic.admits();
        if ((accessible && missed.getAndSet(false)) || accessible != wasAccessible) {
            wasAccessible = accessible;
            observers.forEach(Observer::onAccessChanged);
        }
        Optional<String> problem = problem();
        if (!problem.equals(loggedProblem)) {
            loggedProblem = problem;
            problem.ifPresent(text -> LOG.log(Level.WARNING, options.subject() + ": " + text));
        }
    }

    void onMeasured(long bytes) {
        measuredBytes = bytes;
        if (sizeBytes.getAndAccumulate(bytes, Math::max) < bytes) {
            observers.forEach(Observer::onGrown);
        }
    }

    /** Returns once nothing that was queued before can still be submitted. */
    void onOwnershipLost() {
        CompletableFuture<?>[] all =
                observers.stream().map(Observer::onOwnershipLost).toArray(CompletableFuture[]::new);
        // A target that has stopped meanwhile completes nothing.
        CompletableFuture.anyOf(CompletableFuture.allOf(all), keeper.closeAsked).join();
    }

    @Override
    public boolean isAccessible() {
        if (traffic.admits()) {
            return true;
        }
        missed.set(true);
        return false;
    }

    @Override
    public Optional<String> problem() {
        String problem = keeper.problem;
        if (!problem.isEmpty()) {
            return Optional.of(problem);
        } else if (!traffic.hasLease() || traffic.hasAbandoned()) {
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
    public void announce(String audience, String card) {
        keeper.notice = new ImageOwnership.Notice(audience.isEmpty() ? PeerHeartbeats.NONE : audience, card);
    }

    @Override
    public List<String> peers() {
        return keeper.peers;
    }

    @Override
    public CompletableFuture<?> leave() {
        keeper.leave();
        return within(keeper.left, patienceNanos());
    }

    private long patienceNanos() {
        return traffic.hasLease() ? options.gateway().leaseNanos : options.gateway().beatNanos;
    }

    @Override
    public long sizeBytes() {
        return sizeBytes.get();
    }

    /** As of the last beat. */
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
            throw named(options, e);
        }
        onMeasured(bytes);
    }

    @Override
    public int blockSize() {
        return options.blockSize();
    }

    /** A host that took two block sizes for one disk would count blocks for one target, and send them to the other. */
    @Override
    public String identity() {
        return id.identity() + (blockSize() == BlockChecks.MAX_BYTES ? "" : "#" + blockSize());
    }

    @Override
    public boolean readOnly() {
        return options.readOnly();
    }

    /** Another target would know nothing of them. */
    @Override
    public boolean supportsReservations() {
        return false;
    }

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) throws IOException {
        return new RbdChannel(reactor, traffic, readOnly());
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        long length = into.byteSize();
        BlockChecks.checkRange(this, offsetBytes, length);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment buffer = arena.allocate(length);
            if (call(Operation.READ, offsetBytes, length, buffer) != length) {
                throw new IOException(options.subject() + " has shrunk: restore its size");
            }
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
            if (call(Operation.WRITE, offsetBytes, length, buffer) != length) {
                throw new IOException(options.subject() + " has shrunk: restore its size");
            }
        }
    }

    /** Each write was durable when it returned. */
    @Override
    public void flush() {}

    @Override
    public void discard(long offsetBytes, long lengthBytes) throws IOException {
        clear(Operation.DISCARD, offsetBytes, lengthBytes);
    }

    @Override
    public void writeZeroes(long offsetBytes, long lengthBytes) throws IOException {
        clear(Operation.WRITE_ZEROES, offsetBytes, lengthBytes);
    }

    private void clear(Operation operation, long offsetBytes, long lengthBytes) throws IOException {
        BlockChecks.checkRange(this, offsetBytes, lengthBytes);
        requireWritable();
        for (long done = 0; done < lengthBytes; done += RbdChannel.MAX_CALL_BYTES) {
            long length = Math.min(lengthBytes - done, RbdChannel.MAX_CALL_BYTES);
            call(operation, offsetBytes + done, length, MemorySegment.NULL);
        }
    }

    private void requireWritable() throws IOException {
        if (readOnly()) {
            throw new IOException(options.subject() + " is read-only");
        }
    }

    private long call(Operation operation, long offset, long length, MemorySegment buffer) throws IOException {
        String verb =
                operation == Operation.WRITE_ZEROES ? "zero" : operation.name().toLowerCase(Locale.ROOT);
        long image = traffic.enter();
        if (image == 0) {
            throw new IOException("cannot " + verb + " " + options.subject() + ": "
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
                long verdict = traffic.verification().verifier().verify(operation, offset, length, buffer.address());
                result = verdict < 0 ? verdict : result;
            }
            traffic.note(result);
        } finally {
            traffic.leave();
        }
        RadosClient.check(result, verb + " " + options.subject());
        return result;
    }

    @Override
    public void close() {
        keeper.close();
        if (!within(keeper.ended, patienceNanos()).join()) {
            LOG.log(
                    Level.WARNING,
                    options.subject() + ": the cluster does not answer, so its lock may have to be broken");
        }
    }

    @Override
    public String toString() {
        return options.subject() + ", " + Text.bytes(sizeBytes()) + (readOnly() ? ", read-only" : "");
    }
}
