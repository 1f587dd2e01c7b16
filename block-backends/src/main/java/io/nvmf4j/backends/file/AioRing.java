package io.nvmf4j.backends.file;

import static io.nvmf4j.core.os.Libc.MEMORY;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.generated.Libaio;
import io.nvmf4j.backends.generated.io_event;
import io.nvmf4j.backends.generated.io_iocb_common;
import io.nvmf4j.backends.generated.iocb;
import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * A ring on libaio. Even direct I/O can block inside io_submit, on a lock, an extent or a full queue, so requests carry
 * RWF_NOWAIT and fail instead. I/O on tmpfs completes inside io_submit, and so does not signal the eventfd.
 */
final class AioRing extends Ring {
    private static final long IOCB_BYTES = iocb.sizeof();
    private static final long EVENT_BYTES = io_event.sizeof();
    private static final long COMMON = iocb.u$offset();

    private final Arena arena = Arena.ofAuto();
    private final MemorySegment blocks = iocb.allocateArray(SLOTS, arena);
    private final MemorySegment blockPointers = arena.allocate(JAVA_LONG, SLOTS);
    private final MemorySegment events = io_event.allocateArray(SLOTS, arena);
    private final MemorySegment noWait = arena.allocate(Abi.SIZEOF_TIMESPEC, 8);
    private final MemorySegment signalCount = arena.allocate(JAVA_LONG);
    private final MemorySegment context;
    private final int signalFd;
    private int eventCount;
    private int nextEvent;

    AioRing() throws IOException {
        super(Engine.LIBAIO);
        MemorySegment answer = arena.allocate(ADDRESS);
        int result;
        try {
            result = Libaio.io_setup(SLOTS, answer);
        } catch (LinkageError e) {
            throw new IOException("libaio.so.1 is missing. Install the package libaio1, libaio1t64 or libaio", e);
        }
        if (result < 0) {
            throw new IOException(
                    result == -Errno.EAGAIN
                            ? "the system's asynchronous I/O contexts are used up. Raise the sysctl fs.aio-max-nr"
                            : "io_setup is blocked (" + Errno.describe(-result)
                                    + "). Allow it in the container's or unit's seccomp filter");
        }
        context = answer.get(ADDRESS, 0);
        signalFd = Libc.eventfd(0, Libc.O_CLOEXEC | Libc.O_NONBLOCK);
        if (signalFd < 0) {
            Libaio.io_destroy(context);
            Errno.check(signalFd, "cannot create a completion descriptor");
        }
    }

    @Override
    void prepare(int slot, FileBackendChannel channel, BackendRequest request) {
        boolean write = request.operation == BackendRequest.Operation.WRITE;
        boolean direct = channel.storage.direct();
        long block = blocks.address() + slot * IOCB_BYTES;
        MEMORY.set(JAVA_LONG, block + iocb.data$offset(), slot);
        MEMORY.set(JAVA_INT, block + iocb.aio_rw_flags$offset(), direct ? Abi.RWF_NOWAIT : 0);
        MEMORY.set(JAVA_SHORT, block + iocb.aio_lio_opcode$offset(), (short)
                (write ? Libaio.IO_CMD_PWRITE() : Libaio.IO_CMD_PREAD()));
        MEMORY.set(JAVA_INT, block + iocb.aio_fildes$offset(), channel.storage.fd());
        MEMORY.set(JAVA_LONG, block + COMMON + io_iocb_common.buf$offset(), request.data.address());
        MEMORY.set(JAVA_LONG, block + COMMON + io_iocb_common.nbytes$offset(), request.data.lengthBytes());
        MEMORY.set(JAVA_LONG, block + COMMON + io_iocb_common.offset$offset(), request.offsetBytes);
        MEMORY.set(JAVA_INT, block + COMMON + io_iocb_common.flags$offset(), direct ? Abi.IOCB_FLAG_RESFD : 0);
        MEMORY.set(JAVA_INT, block + COMMON + io_iocb_common.resfd$offset(), signalFd);
    }

    @Override
    int submit(int[] slots, int count) {
        for (int i = 0; i < count; i++) {
            blockPointers.setAtIndex(JAVA_LONG, i, blocks.address() + slots[i] * IOCB_BYTES);
        }
        return Libaio.io_submit(context, count, blockPointers);
    }

    /** With a timeout of zero, libaio finds an empty queue without a system call. */
    @Override
    boolean reapOne() {
        if (nextEvent == eventCount) {
            nextEvent = 0;
            eventCount = Math.max(Libaio.io_getevents(context, 0, SLOTS, events, noWait), 0);
            if (eventCount == 0) {
                return false;
            }
        }
        long event = nextEvent++ * EVENT_BYTES;
        complete(
                (int) events.get(JAVA_LONG, event + io_event.data$offset()),
                events.get(JAVA_LONG, event + io_event.res$offset()));
        return true;
    }

    @Override
    int readinessFd() {
        return signalFd;
    }

    /** The reactor counts a ready descriptor as work, so a poll follows before any sleep. */
    @Override
    void onReady() {
        Libc.read(signalFd, signalCount.address(), Long.BYTES);
    }

    /** io_destroy blocks for tens of milliseconds, so it must not run on a reactor. */
    @Override
    void destroy() {
        Libc.close(signalFd);
        Thread.ofPlatform()
                .name("nvmf4j-aio-close")
                .daemon()
                .start(CpuAffinity.unconfined(() -> Libaio.io_destroy(context)));
    }
}
