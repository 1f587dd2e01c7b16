package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.generated.Librados;
import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * Calls of librbd and librados that may wait for the cluster. Those that I/O waits for are linked to take their pointers as
 * {@code long}s, since the generated methods would allocate.
 */
final class ControlCalls {
    private static final MethodHandle EXEC =
            RbdAio.link(Librados.rados_exec$address(), Librados.rados_exec$descriptor());
    private static final MethodHandle SIZE =
            RbdAio.link(Librbd.rbd_get_size$address(), Librbd.rbd_get_size$descriptor());
    private static final MethodHandle STAT =
            RbdAio.link(Librados.rados_stat$address(), Librados.rados_stat$descriptor());

    private ControlCalls() {}

    static int size(MemorySegment image, MemorySegment bytes) {
        try {
            return (int) SIZE.invokeExact(image.address(), bytes.address());
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int stat(MemorySegment pool, MemorySegment object) {
        try {
            return (int) STAT.invokeExact(pool.address(), object.address(), 0L, 0L);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    /** Runs a method of an OSD's class on an object. Returns the length of its output, or a negated error number. */
    static int exec(
            MemorySegment pool,
            MemorySegment object,
            MemorySegment osdClass,
            MemorySegment method,
            MemorySegment input,
            MemorySegment output) {
        try {
            return (int) EXEC.invokeExact(
                    pool.address(),
                    object.address(),
                    osdClass.address(),
                    method.address(),
                    input.address(),
                    input.byteSize(),
                    output.address(),
                    output.byteSize());
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    /** Removes the object that this pool's last call read, unless it has changed since. */
    static int removeUnchanged(MemorySegment pool, MemorySegment object) {
        MemorySegment operation = Librados.rados_create_write_op();
        try {
            Librados.rados_write_op_assert_version(operation, Librados.rados_get_last_version(pool));
            Librados.rados_write_op_remove(operation);
            return Librados.rados_write_op_operate(operation, pool, object, MemorySegment.NULL, 0);
        } finally {
            Librados.rados_release_write_op(operation);
        }
    }
}
