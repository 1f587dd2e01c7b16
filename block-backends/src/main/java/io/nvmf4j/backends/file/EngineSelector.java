package io.nvmf4j.backends.file;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.generated.iovec;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Chooses the I/O engine for a file or device, by trying each. It runs on the thread that opens the storage. */
public final class EngineSelector {
    private static final System.Logger LOG = System.getLogger(EngineSelector.class.getName());

    private EngineSelector() {}

    /** Throws, with the reason, if this system does not offer the engine at all. */
    public static void checkAvailable(Engine engine) throws IOException {
        if (engine != Engine.FILE) {
            Ring.create(engine).destroy();
        }
    }

    static Engine choose(OpenFile storage, Engine asked) throws IOException {
        if (asked != Engine.AUTO) {
            try {
                probe(storage, asked);
                return asked;
            } catch (IOException e) {
                throw new IOException(
                        "cannot use " + asked + " for " + storage.name() + ": " + e.getMessage()
                                + ". Or choose another engine",
                        e);
            }
        }
        // tmpfs has no non-blocking I/O, so io_uring hands each request to a kernel thread.
        boolean inMemory = storage.stat().isInMemory();
        for (Engine engine :
                inMemory ? List.of(Engine.LIBAIO, Engine.IO_URING) : List.of(Engine.IO_URING, Engine.LIBAIO)) {
            try {
                probe(storage, engine);
                if (inMemory && engine == Engine.LIBAIO) {
                    LOG.log(
                            Level.INFO,
                            storage.name() + ": not using io_uring: libaio is faster on a filesystem in memory");
                }
                return engine;
            } catch (IOException e) {
                LOG.log(Level.WARNING, storage.name() + ": not using " + engine + ": " + e.getMessage());
            }
        }
        return Engine.FILE;
    }

    private static void probe(OpenFile storage, Engine engine) throws IOException {
        if (engine == Engine.LIBAIO && !storage.stat().isInMemory()) {
            if (!storage.direct()) {
                throw new IOException("it blocks without direct I/O, which this storage lacks for blocks of "
                        + storage.blockSize() + ". Try a larger block size or another filesystem");
            }
            if (!supportsNoWait(storage)) {
                throw new IOException("it would block, since this storage does not support RWF_NOWAIT");
            }
        }
        checkAvailable(engine);
    }

    private static boolean supportsNoWait(OpenFile storage) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment vector = iovec.allocate(arena);
            iovec.iov_base(vector, arena.allocate(storage.blockSize(), Region.PAGE_BYTES));
            iovec.iov_len(vector, storage.blockSize());
            return Libc.call("preadv2", storage.fd(), vector.address(), 1, 0, Abi.RWF_NOWAIT) != -Errno.EOPNOTSUPP;
        }
    }
}
