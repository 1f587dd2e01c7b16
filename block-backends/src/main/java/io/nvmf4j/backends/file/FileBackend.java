package io.nvmf4j.backends.file;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.backends.channel.FileKey;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.backends.worker.WorkerPool;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * A regular file or a block device. Thread-safe. The descriptor and its lock stay open until the backend is closed and
 * its last call and channel have ended. Otherwise late I/O could reach another file that has reused the descriptor.
 */
public final class FileBackend implements ChannelBackend, RestartIdentity {
    final OpenFile storage;
    final Engine engine;
    final FileIo io;
    final WorkerPool workers;

    /** A single thread for syncs. A long discard on a worker then delays no flush, and waiting flushes share a sync. */
    final WorkerPool syncer;

    private final boolean engineWasNamed;
    private final boolean created;
    private final StorageIdentity identity;
    private final QuietLog failures;
    private final DeletionDetector deletion;
    private final long sizeAtOpenBytes;
    private int users = 1; // The backend itself until it is closed, and each channel and running call.
    private boolean closed;

    private FileBackend(OpenFile storage, FileOptions options, boolean created) throws IOException {
        this.storage = storage;
        this.created = created;
        this.sizeAtOpenBytes = storage.sizeBytes();
        this.engine = EngineSelector.choose(storage, options.engine());
        this.engineWasNamed = options.engine() != Engine.AUTO;
        this.identity = StorageIdentity.of(storage);
        this.failures = QuietLog.about(storage.name(), System.getLogger(FileBackend.class.getName()));
        this.deletion = new DeletionDetector(storage, options.path());
        this.io = new FileIo(storage, deletion, failures);
        this.workers = new WorkerPool("nvmf4j-file", WorkerPool.MAX_THREADS, failures, io::newRunner);
        this.syncer = new WorkerPool("nvmf4j-sync", 1, failures, () -> io::runSync);
    }

    public static FileBackend open(FileOptions options) throws IOException {
        if (!options.path().getFileSystem().equals(FileSystems.getDefault())) {
            throw new IOException("cannot open " + options.name() + ": it is not a file of the operating system");
        }
        FileOpener opener = new FileOpener(options);
        int fd = opener.openOrCreate();
        try {
            DiskImages.requireRaw(options.path());
            opener.lock(fd);
            return new FileBackend(OpenFile.measure(fd, options), options, opener.created);
        } catch (IOException | RuntimeException e) {
            Libc.close(fd);
            throw e;
        }
    }

    /** Whether opening this backend created the file, and no other file has taken its path since. It may block. */
    public boolean isNewFile() {
        return created && !isReplaced();
    }

    @Override
    public long sizeBytes() {
        return storage.sizeBytes();
    }

    @Override
    public long measureBytes() throws IOException {
        try (Use _ = acquire()) {
            return storage.measureBytes();
        }
    }

    @Override
    public void grow(long sizeBytes) throws IOException {
        try (Use _ = acquire()) {
            synchronized (storage) {
                if (storage.extendTo(sizeBytes)) {
                    flush(); // Hosts must not see a size that a crash can undo.
                }
                io.truncation.moveDetector(sizeBytes);
                io.record().ifPresent(record -> record.setSize(sizeBytes));
                storage.size().set(sizeBytes);
            }
        }
    }

    @Override
    public int blockSize() {
        return storage.blockSize();
    }

    @Override
    public boolean readOnly() {
        return storage.readOnly();
    }

    @Override
    public String identity() {
        return identity.storage();
    }

    @Override
    public String lockIdentity() {
        return identity.lock();
    }

    @Override
    public String cacheIdentity() {
        return identity.cache();
    }

    @Override
    public String resumeCache(Path stateDirectory) throws IOException {
        if (readOnly()) {
            return cacheIdentity();
        }
        try (Use _ = acquire()) {
            synchronized (storage) {
                SyncRecord record = io.record().orElse(null);
                if (record == null) {
                    record = SyncRecord.resume(stateDirectory, storage, identity(), sizeAtOpenBytes, io::flush);
                    io.setRecord(record);
                }
                return cacheIdentity() + record.cacheSuffix();
            }
        }
    }

    @Override
    public int truncations() {
        return io.record().map(SyncRecord::truncations).orElse(0);
    }

    @Override
    public boolean mayHaveLostWrites() {
        return io.groupSync.hasFailed();
    }

    @Override
    public Optional<FileKey> fileKey() {
        return identity.fileKey();
    }

    @Override
    public Optional<String> flushFailure() {
        return io.flushFailure();
    }

    @Override
    public void inspect() {
        ifOpen(() -> io.detectLoss(new Errno()));
    }

    @Override
    public boolean isReplaced() {
        return ifOpen(deletion::isReplaced);
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        BlockChecks.checkRange(this, offsetBytes, into.byteSize());
        call("read", errno -> io.transferCopy(errno, false, into, offsetBytes));
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        checkWrite(offsetBytes, from.byteSize());
        call("write to", errno -> io.transferCopy(errno, true, from, offsetBytes));
    }

    @Override
    public void flush() throws IOException {
        try (Use _ = acquire()) {
            int errno = io.flush();
            if (errno != 0) {
                throw new IOException(
                        "cannot flush " + storage.name() + ": " + flushFailure().orElse(Errno.describe(errno)));
            }
        }
    }

    @Override
    public void discard(long offsetBytes, long lengthBytes) throws IOException {
        checkWrite(offsetBytes, lengthBytes);
        call("discard in", errno -> io.discard(errno, offsetBytes, lengthBytes));
    }

    @Override
    public void writeZeroes(long offsetBytes, long lengthBytes) throws IOException {
        checkWrite(offsetBytes, lengthBytes);
        call("write zeroes to", errno -> io.writeZeroes(errno, offsetBytes, lengthBytes));
    }

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) throws IOException {
        Use use = acquire();
        try {
            Ring ring = ringOf(reactor);
            FileBackendChannel channel = new FileBackendChannel(this, reactor, pool, ring);
            if (ring != null) {
                ring.join(channel);
            }
            return channel;
        } catch (IOException | RuntimeException e) {
            use.close();
            throw e;
        }
    }

    @Override
    public void close() {
        boolean idle;
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            idle = users == 1;
        }
        if (idle) {
            io.recordCleanClose();
        }
        release();
    }

    @Override
    public String toString() {
        return (storage.stat().isDevice() ? "block device " : "file ") + storage.name() + ", " + Text.bytes(sizeBytes())
                + (readOnly() ? ", read-only" : "") + ", engine " + engine
                + (storage.direct() ? ", direct I/O" : ", buffered I/O");
    }

    void release() {
        synchronized (this) {
            if (--users > 0) {
                return;
            }
        }
        io.truncation.close();
        io.record().ifPresent(SyncRecord::close);
        Libc.close(storage.fd());
    }

    private synchronized Use acquire() throws IOException {
        if (closed) {
            throw new IOException(storage.name() + " is closed");
        }
        users++;
        return this::release;
    }

    /** The descriptor stays open while any use of it has not been closed. */
    private interface Use extends AutoCloseable {
        @Override
        void close();
    }

    /** Creating a ring can fail here although it worked at opening, once a limit on memory or contexts is reached. */
    private @Nullable Ring ringOf(Reactor reactor) throws IOException {
        try {
            return engine == Engine.FILE ? null : Ring.of(reactor, engine);
        } catch (IOException e) {
            if (engineWasNamed) {
                throw new IOException("cannot use " + engine + " for " + storage.name() + ": " + e.getMessage(), e);
            }
            failures.problem(Level.WARNING, "a reactor uses worker threads in place of " + engine, Futures.message(e));
            return null;
        }
    }

    private void checkWrite(long offsetBytes, long lengthBytes) throws IOException {
        BlockChecks.checkRange(this, offsetBytes, lengthBytes);
        if (readOnly()) {
            throw new IOException("cannot change " + storage.name() + ": it was opened read-only");
        }
    }

    /** Runs a check that needs the descriptor. It returns false once the backend is closed. */
    private boolean ifOpen(BooleanSupplier question) {
        try (Use _ = acquire()) {
            return question.getAsBoolean();
        } catch (IOException closedAlready) {
            return false;
        }
    }

    private void call(String verb, ToIntFunction<Errno> operation) throws IOException {
        try (Use _ = acquire()) {
            int errno = operation.applyAsInt(new Errno());
            if (errno != 0) {
                throw new IOException("cannot " + verb + " " + storage.name() + ": " + Errno.describe(errno));
            }
        }
    }
}
