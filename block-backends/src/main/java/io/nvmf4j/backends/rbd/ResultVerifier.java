package io.nvmf4j.backends.rbd;

import static io.nvmf4j.backends.rbd.RadosClient.check;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Wire;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Finds out whether a call that librbd has reported as a success was one. Thread-safe, while the image is open.
 *
 * <p>librbd cuts a write short at the end of an image that has shrunk. It also takes an object for absent by its own map,
 * which is stale in a deposed owner, and because the OSD says so, as it does for a removed snapshot. An absent object reads
 * as zeroes or as its parent's data, and zeroing it does nothing.
 */
final class ResultVerifier {
    /** What must be asked after a call. */
    enum Question {
        NONE,
        /** librbd knows the answer, unless the cluster has announced a change. */
        SIZE,
        /** The size, and a round trip to an OSD. */
        CLUSTER
    }

    /** In the answer of snapshot_get, the type follows a header of 6 bytes, the id, and another such header. */
    private static final int SNAPSHOT_TYPE_OFFSET = 20;

    private static final int SNAPSHOT_IN_TRASH = 2;
    private static final int SCRATCH_BYTES = 8192;

    private final MemorySegment image;
    private final MemorySegment pool;
    private final boolean isSnapshot;

    /** Only an owner or a snapshot has a map. For a reader of a changing image, the OSDs' word is right. */
    private final boolean trustsReads;

    private final boolean hasParent;

    /** Each aligned range of this size in a read comes from one object. */
    private final long pieceBytes;

    private final MemorySegment object;
    private final MemorySegment snapshotId;
    private final MemorySegment osdClass;
    private final MemorySegment method;

    ResultVerifier(RbdOptions options, RbdImage opened, RbdImage.Id id) throws IOException {
        Arena arena = Arena.ofAuto();
        MemorySegment number = arena.allocate(JAVA_LONG);
        this.image = opened.handle;
        this.pool = opened.cluster.pool();
        this.isSnapshot = !options.name().snapshot().isEmpty();
        this.trustsReads = options.readOnly() && !isSnapshot;
        check(Librbd.rbd_get_overlap(image, number), "find its parent");
        this.hasParent = number.get(JAVA_LONG, 0) != 0;
        check(Librbd.rbd_get_stripe_unit(image, number), "read its stripe unit");
        this.pieceBytes = Long.lowestOneBit(number.get(JAVA_LONG, 0) | options.blockSize());
        this.object = arena.allocateFrom(isSnapshot ? id.header() : PeerHeartbeats.objectOf(id));
        this.snapshotId = arena.allocateFrom(Wire.LE64, isSnapshot ? opened.snapshotId() : 0);
        this.osdClass = arena.allocateFrom("rbd");
        this.method = arena.allocateFrom("snapshot_get");
    }

    /** What {@link #ask} needs. Each thread has its own. */
    static MemorySegment newScratch(Arena arena) {
        return arena.allocate(SCRATCH_BYTES, Long.BYTES);
    }

    /** It never waits. {@code data} is the address of what a read returned. */
    Question questionAfter(Operation operation, long lengthBytes, long data) {
        return switch (operation) {
            case READ ->
                !trustsReads && (hasParent || hasZeroPiece(data, lengthBytes)) ? Question.CLUSTER : Question.NONE;
            case WRITE -> Question.SIZE;
            case WRITE_ZEROES -> Question.CLUSTER;
            case DISCARD, FLUSH -> Question.NONE;
        };
    }

    /**
     * Returns how many of the image's first bytes the calls that had ended before may have used, or a negated error number.
     * It may wait for the cluster.
     */
    long ask(Question question, MemorySegment scratch) {
        int result = question != Question.CLUSTER ? 0 : isSnapshot ? findSnapshot(scratch) : confirmOwner();
        if (result >= 0) {
            result = ControlCalls.size(image, scratch);
        }
        return result >= 0 ? scratch.get(JAVA_LONG, 0) : ImageIoLease.meansLostLock(result) ? result : -Errno.EIO;
    }

    /** For a call that ends here, given what {@link #ask} returned: 0, or a negated error number. */
    static long verdict(long answer, long endBytes) {
        return answer < 0 ? answer : endBytes > answer ? -Errno.EIO : 0;
    }

    /** All three steps for one call. */
    long verify(Operation operation, long offsetBytes, long lengthBytes, long data) {
        Question question = questionAfter(operation, lengthBytes, data);
        if (question == Question.NONE) {
            return 0;
        }
        try (Arena arena = Arena.ofConfined()) {
            return verdict(ask(question, newScratch(arena)), offsetBytes + lengthBytes);
        }
    }

    /** Before a next owner serves, it writes this object with a map that blocklists this client. So no clock is needed. */
    private int confirmOwner() {
        int result = ControlCalls.stat(pool, object);
        return result == -Errno.ENOENT ? 0 : result;
    }

    /** A snapshot moves to the trash before any of its data goes. */
    private int findSnapshot(MemorySegment scratch) {
        int result = ControlCalls.exec(pool, object, osdClass, method, snapshotId, scratch);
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
