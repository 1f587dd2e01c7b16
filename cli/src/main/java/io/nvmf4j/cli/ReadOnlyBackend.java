package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendChannels;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/** Write-protects a backend that has no such setting of its own, and owns it. As thread-safe as that backend. */
record ReadOnlyBackend(Backend storage) implements ChannelBackend {
    @Override
    public long sizeBytes() {
        return storage.sizeBytes();
    }

    @Override
    public long measureBytes() throws IOException {
        return storage.measureBytes();
    }

    @Override
    public boolean supportsReservations() {
        return storage.supportsReservations();
    }

    @Override
    public boolean endsWithProcess() {
        return storage instanceof ChannelBackend own && own.endsWithProcess();
    }

    @Override
    public int blockSize() {
        return storage.blockSize();
    }

    @Override
    public String identity() {
        return storage.identity();
    }

    @Override
    public boolean readOnly() {
        return true;
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        storage.read(offsetBytes, into);
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        throw new IOException("the backend is read-only");
    }

    @Override
    public void flush() {}

    /** The target checks the right to write before a request reaches a channel. */
    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) throws IOException {
        return BackendChannels.open(storage, reactor, pool);
    }

    @Override
    public void close() throws IOException {
        storage.close();
    }

    @Override
    public String toString() {
        return storage + ", read-only";
    }
}
