package io.nvmf4j.backends.file;

import static io.nvmf4j.core.os.Libc.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.generated.Liburing;
import io.nvmf4j.backends.generated.io_uring;
import io.nvmf4j.backends.generated.io_uring_cq;
import io.nvmf4j.backends.generated.io_uring_cqe;
import io.nvmf4j.backends.generated.io_uring_sq;
import io.nvmf4j.backends.generated.io_uring_sqe;
import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** A ring on io_uring. liburing sets it up and submits. Entries are filled and reaped in Java, with no native call. */
final class UringRing extends Ring {
    private static final System.Logger LOG = System.getLogger(UringRing.class.getName());
    private static final VarHandle INT = JAVA_INT.varHandle().withInvokeExactBehavior();
    private static final long SQE_BYTES = io_uring_sqe.sizeof();
    private static final long CQE_BYTES = io_uring_cqe.sizeof();
    private static final long SQE_TAIL = io_uring.sq$offset() + io_uring_sq.sqe_tail$offset();
    private static final int SYS_IO_URING_REGISTER = 427; // On both architectures.
    private static final int IORING_REGISTER_IOWQ_AFF = 17;

    private final MemorySegment ring = io_uring.allocate(Arena.ofAuto());
    final FixedResources fixed;
    private final long sqes;
    private final long cqes;
    private final long cqHeadAddress;
    private final long cqTailAddress;
    private final int sqMask;
    private final int cqMask;
    private int sqTail;
    private int cqHead;

    UringRing() throws IOException {
        super(Engine.IO_URING);
        int result;
        try {
            result = Liburing.io_uring_queue_init(SLOTS, ring, 0);
        } catch (LinkageError e) {
            throw new IOException("liburing.so.2 is missing. Install the package liburing2 or liburing", e);
        }
        if (result < 0) {
            throw new IOException(explain(-result));
        }
        int features = io_uring.features(ring);
        // This feature came in the same kernel as IORING_OP_READ.
        if ((features & Liburing.IORING_FEAT_RW_CUR_POS()) == 0) {
            Liburing.io_uring_queue_exit(ring);
            throw new IOException("the kernel's io_uring is too old. It takes Linux 5.6 or later");
        }
        keepWorkersOffPinnedCpu();
        fixed = new FixedResources(ring, (features & Liburing.IORING_FEAT_RSRC_TAGS()) != 0);
        MemorySegment sq = io_uring.sq(ring);
        MemorySegment cq = io_uring.cq(ring);
        sqes = io_uring_sq.sqes(sq).address();
        cqes = io_uring_cq.cqes(cq).address();
        cqHeadAddress = io_uring_cq.khead(cq).address();
        cqTailAddress = io_uring_cq.ktail(cq).address();
        // The plain ring_mask fields are not set before liburing 2.3.
        sqMask = MEMORY.get(JAVA_INT, io_uring_sq.kring_mask(sq).address());
        cqMask = MEMORY.get(JAVA_INT, io_uring_cq.kring_mask(cq).address());
    }

    /**
     * Since Linux 6.2 the kernel's workers inherit the CPU of a pinned reactor, unless their own mask leaves it out. Older
     * versions of liburing lack this call. Kernels that lack it do not pass the CPU on, so a failure does no harm.
     */
    private void keepWorkersOffPinnedCpu() {
        CpuList own = CpuAffinity.ofThisThread();
        CpuList others = CpuAffinity.ofProcess().without(own);
        if (own.size() == 1 && !others.isEmpty()) {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment mask = arena.allocateFrom(JAVA_LONG, others.mask());
                Libc.callLong(
                        "syscall",
                        SYS_IO_URING_REGISTER,
                        io_uring.ring_fd(ring),
                        IORING_REGISTER_IOWQ_AFF,
                        mask.address(),
                        mask.byteSize());
            }
        }
    }

    private static String explain(int errno) {
        return switch (errno) {
            case Errno.EPERM, Errno.EACCES, Errno.ENOSYS ->
                "io_uring is blocked (" + Errno.describe(errno) + "). Allow it in the container's or unit's seccomp"
                        + " filter, and check the sysctl kernel.io_uring_disabled";
            case Errno.ENOMEM -> "there is no lockable memory left for a ring. Raise the limit with 'ulimit -l'";
            default -> "cannot set up a ring: " + Errno.describe(errno);
        };
    }

    @Override
    void join(FileBackendChannel channel) {
        super.join(channel);
        channel.fixedFile = fixed.addFile(channel.storage.fd());
    }

    @Override
    void leave(FileBackendChannel channel) {
        fixed.removeFile(channel.fixedFile);
        if (isLastWithItsPool(channel)) {
            fixed.forget(channel.pool);
        }
        super.leave(channel);
    }

    /** The other fields of an entry always stay zero. There are no more slots than entries, so neither queue fills. */
    @Override
    void prepare(int slot, FileBackendChannel channel, BackendRequest request) {
        boolean write = request.operation == BackendRequest.Operation.WRITE;
        int opcode = fixed.covers(channel, request.data.region())
                ? write ? Liburing.IORING_OP_WRITE_FIXED() : Liburing.IORING_OP_READ_FIXED()
                : write ? Liburing.IORING_OP_WRITE() : Liburing.IORING_OP_READ();
        boolean fixedFile = channel.fixedFile >= 0;
        long sqe = sqes + (sqTail++ & sqMask) * SQE_BYTES;
        MEMORY.set(JAVA_BYTE, sqe + io_uring_sqe.opcode$offset(), (byte) opcode);
        MEMORY.set(JAVA_BYTE, sqe + io_uring_sqe.flags$offset(), (byte) (fixedFile ? Liburing.IOSQE_FIXED_FILE() : 0));
        MEMORY.set(JAVA_INT, sqe + io_uring_sqe.fd$offset(), fixedFile ? channel.fixedFile : channel.storage.fd());
        MEMORY.set(JAVA_LONG, sqe + io_uring_sqe.off$offset(), request.offsetBytes);
        MEMORY.set(JAVA_LONG, sqe + io_uring_sqe.addr$offset(), request.data.address());
        MEMORY.set(JAVA_INT, sqe + io_uring_sqe.len$offset(), request.data.lengthBytes());
        MEMORY.set(JAVA_LONG, sqe + io_uring_sqe.user_data$offset(), slot);
    }

    @Override
    int submit(int[] slots, int count) {
        if (broken) {
            return -Errno.EIO;
        }
        ring.set(JAVA_INT, SQE_TAIL, sqTail);
        int result = Liburing.io_uring_submit(ring);
        if (result >= 0 || result == -Errno.EAGAIN || result == -Errno.EBUSY || result == -Errno.EINTR) {
            return Math.max(result, 0);
        }
        // The entries stay in the ring, where a later submit would start them. So this ring never submits again.
        broken = true;
        LOG.log(
                Level.WARNING,
                "io_uring stopped taking I/O (" + Errno.describe(-result) + "); worker threads take over");
        return result;
    }

    @Override
    boolean reapOne() {
        if (cqHead == (int) INT.getAcquire(MEMORY, cqTailAddress)) {
            return false;
        }
        long cqe = cqes + (cqHead++ & cqMask) * CQE_BYTES;
        int slot = (int) MEMORY.get(JAVA_LONG, cqe + io_uring_cqe.user_data$offset());
        int result = MEMORY.get(JAVA_INT, cqe + io_uring_cqe.res$offset());
        INT.setRelease(MEMORY, cqHeadAddress, cqHead);
        complete(slot, result);
        return true;
    }

    @Override
    int readinessFd() {
        return io_uring.ring_fd(ring);
    }

    @Override
    void destroy() {
        Liburing.io_uring_queue_exit(ring);
    }
}
