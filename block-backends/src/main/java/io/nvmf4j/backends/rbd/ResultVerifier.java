package io.nvmf4j.backends.rbd;

import static io.nvmf4j.backends.rbd.RadosClient.check;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.generated.Librados;
import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Wire;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * Checks whether a call that librbd reported as a success really was one. Thread-safe, while the image is open.
 *
 * <p>librbd cuts a write short at the end of an image that has shrunk. It can also wrongly treat an object as absent:
 * in a former owner, whose object map is stale, and in a removed snapshot, whose objects the OSDs have deleted. An
 * absent object reads as zeroes or as its parent's data, and zeroing it does nothing.
 */
final class ResultVerifier {
    /** What must be checked after a call. */
    enum Check {
        NONE,
        /** The image's size. librbd knows it without a round trip, unless it has been notified of a change. */
        SIZE,
        /** The size, and whether an OSD still serves this client or still has the snapshot. */
        CLUSTER
    }

    /** In the reply of snapshot_get, the type follows a header of 6 bytes, the id, and another such header. */
    private static final int SNAPSHOT_TYPE_OFFSET = 20;

    private static final int SNAPSHOT_IN_TRASH = 2;
    private static final int SCRATCH_BYTES = 8192;

    // I/O waits for these calls, so they take pointers as longs. The generated methods would allocate.
    private static final MethodHandle EXEC =
            RbdAio.link(Librados.rados_exec$address(), Librados.rados_exec$descriptor());
    private static final MethodHandle STAT =
            RbdAio.link(Librados.rados_stat$address(), Librados.rados_stat$descriptor());
    private static final MethodHandle GET_SIZE =
            RbdAio.link(Librbd.rbd_get_size$address(), Librbd.rbd_get_size$descriptor());

    private final MemorySegment image;
    private final MemorySegment pool;
    private final boolean isSnapshot;

    /** True for a read-only client of a live image. It has no object map, so it asks the OSDs for every read. */
    private final boolean trustsReads;

    private final boolean hasParent;

    /** Each aligned range of this size in a read comes from one object. */
    private final long pieceBytes;

    private final MemorySegment object;
    private final MemorySegment snapshotId;
    private final MemorySegment osdClass;
    private final MemorySegment method;

    ResultVerifier(RbdImage opened, RbdImage.Id id) throws IOException {
        Arena arena = Arena.ofAuto();
        RbdOptions options = opened.options;
        this.image = opened.handle;
        this.pool = opened.rados.pool;
        this.isSnapshot = !options.name().snapshot().isEmpty();
        this.trustsReads = options.readOnly() && !isSnapshot;
        this.hasParent = opened.query("find its parent", Librbd::rbd_get_overlap) != 0;
        long stripeUnitBytes = opened.query("read its stripe unit", Librbd::rbd_get_stripe_unit);
        this.pieceBytes = Long.lowestOneBit(stripeUnitBytes | options.blockSize());
        this.object = arena.allocateFrom(isSnapshot ? id.header() : PeerHeartbeats.objectOf(id));
        this.snapshotId = arena.allocateFrom(Wire.LE64, isSnapshot ? opened.snapshotId() : 0);
        this.osdClass = arena.allocateFrom("rbd");
        this.method = arena.allocateFrom("snapshot_get");
    }

    /** Memory for {@link #runCheck}. Each thread needs its own. */
    static MemorySegment newScratch(Arena arena) {
        return arena.allocate(SCRATCH_BYTES, Long.BYTES);
    }

    /** Returns the check that a successful call needs, without blocking. {@code data} is a read's buffer. */
    Check checkAfter(Operation operation, long lengthBytes, long data) {
        return switch (operation) {
            case READ -> !trustsReads && (hasParent || hasZeroPiece(data, lengthBytes)) ? Check.CLUSTER : Check.NONE;
            case WRITE -> Check.SIZE;
            case WRITE_ZEROES -> Check.CLUSTER;
            case DISCARD, FLUSH -> Check.NONE;
        };
    }

    /**
     * Returns how many bytes from the image's start were valid for the calls that ended before this one began, or a
     * negated errno. It may wait for the cluster.
     */
    long runCheck(Check check, MemorySegment scratch) {
        int result;
        try {
            result = check != Check.CLUSTER ? 0 : isSnapshot ? findSnapshot(scratch) : confirmOwner();
            if (result >= 0) {
                result = (int) GET_SIZE.invokeExact(image.address(), scratch.address());
            }
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
        return result >= 0 ? scratch.get(JAVA_LONG, 0) : ImageIoLease.meansLostLock(result) ? result : -Errno.EIO;
    }

    /** Returns 0 or a negated errno for a call whose range ends here, given the result of {@link #runCheck}. */
    static long errorOf(long validBytes, long endBytes) {
        return validBytes < 0 ? validBytes : endBytes > validBytes ? -Errno.EIO : 0;
    }

    /** Verifies one call on the caller's thread. Returns 0 or a negated errno. */
    long verify(Operation operation, long offsetBytes, long lengthBytes, long data) {
        Check check = checkAfter(operation, lengthBytes, data);
        if (check == Check.NONE) {
            return 0;
        }
        try (Arena arena = Arena.ofConfined()) {
            return errorOf(runCheck(check, newScratch(arena)), offsetBytes + lengthBytes);
        }
    }

    /**
     * Reads the heartbeat object. The next owner writes that object before it serves, with an OSD map that blocklists
     * this client. From then on this read fails, whatever the clocks say.
     */
    private int confirmOwner() throws Throwable {
        int result = (int) STAT.invokeExact(pool.address(), object.address(), 0L, 0L);
        return result == -Errno.ENOENT ? 0 : result;
    }

    /** A snapshot moves to the trash before any of its data is deleted. */
    private int findSnapshot(MemorySegment scratch) throws Throwable {
        int result = (int) EXEC.invokeExact(
                pool.address(),
                object.address(),
                osdClass.address(),
                method.address(),
                snapshotId.address(),
                snapshotId.byteSize(),
                scratch.address(),
                scratch.byteSize());
        return result >= 0 && scratch.get(Wire.LE32, SNAPSHOT_TYPE_OFFSET) == SNAPSHOT_IN_TRASH
                ? -Errno.ENOENT
                : result;
    }

    private boolean hasZeroPiece(long data, long lengthBytes) {
        if (pieceBytes < Long.BYTES) {
            return true;
        }
        for (long piece = data; piece + pieceBytes <= data + lengthBytes; piece += pieceBytes) {
            long at = piece;
            while (Libc.MEMORY.get(Wire.LE64, at) == 0) {
                at += Long.BYTES;
                if (at == piece + pieceBytes) {
                    return true;
                }
            }
        }
        return false;
    }
}
