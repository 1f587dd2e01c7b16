package io.nvmf4j.backends.rbd;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.file.Libraries;
import io.nvmf4j.backends.generated.Librados;
import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * Calls of librbd and librados that may wait for the cluster, and that the generated bindings lack or would allocate for.
 * Those that I/O waits for take their pointers as {@code long}s.
 */
final class ControlCalls {
    private static final MethodHandle OVERLAP =
            link("rbd_get_overlap", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS));
    private static final MethodHandle STRIPE_UNIT =
            link("rbd_get_stripe_unit", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS));
    private static final MethodHandle EXEC = Aio.link(
            find("rados_exec"),
            FunctionDescriptor.of(
                    JAVA_INT, ADDRESS, ADDRESS, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG));
    private static final MethodHandle SIZE = Aio.link(Librbd.rbd_get_size$address(), Librbd.rbd_get_size$descriptor());
    private static final MethodHandle STAT = Aio.link(Librados.rados_stat$address(), Librados.rados_stat$descriptor());
    private static final MethodHandle LAST_VERSION =
            link("rados_get_last_version", FunctionDescriptor.of(JAVA_LONG, ADDRESS));
    private static final MethodHandle CREATE_OP = link("rados_create_write_op", FunctionDescriptor.of(ADDRESS));
    private static final MethodHandle ASSERT_VERSION =
            link("rados_write_op_assert_version", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG));
    private static final MethodHandle REMOVE = link("rados_write_op_remove", FunctionDescriptor.ofVoid(ADDRESS));
    private static final MethodHandle OPERATE = link(
            "rados_write_op_operate", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, ADDRESS, JAVA_INT));
    private static final MethodHandle RELEASE_OP = link("rados_release_write_op", FunctionDescriptor.ofVoid(ADDRESS));

    private ControlCalls() {}

    private static MethodHandle link(String name, FunctionDescriptor type) {
        return Linker.nativeLinker().downcallHandle(find(name), type);
    }

    private static MemorySegment find(String name) {
        return Libraries.lookup(name.startsWith("rbd_") ? "librbd.so.1" : "librados.so.2")
                .findOrThrow(name);
    }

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

    /** How many of the image's bytes may come from its parent. */
    static int overlap(MemorySegment image, MemorySegment bytes) {
        try {
            return (int) OVERLAP.invokeExact(image, bytes);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int stripeUnit(MemorySegment image, MemorySegment bytes) {
        try {
            return (int) STRIPE_UNIT.invokeExact(image, bytes);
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
        try {
            MemorySegment operation = (MemorySegment) CREATE_OP.invokeExact();
            try {
                ASSERT_VERSION.invokeExact(operation, (long) LAST_VERSION.invokeExact(pool));
                REMOVE.invokeExact(operation);
                return (int) OPERATE.invokeExact(operation, pool, object, MemorySegment.NULL, 0);
            } finally {
                RELEASE_OP.invokeExact(operation);
            }
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
