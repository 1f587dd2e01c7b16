package io.nvmf4j.backends.rbd;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.file.Libraries;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** Calls of librbd and librados beyond the generated bindings. They take no structure. Each may wait for the cluster. */
final class ControlCalls {
    private static final MethodHandle OVERLAP =
            link("rbd_get_overlap", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS));
    private static final MethodHandle STRIPE_UNIT =
            link("rbd_get_stripe_unit", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS));
    private static final MethodHandle EXEC = link(
            "rados_exec",
            FunctionDescriptor.of(
                    JAVA_INT, ADDRESS, ADDRESS, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG));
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
        String library = name.startsWith("rbd_") ? "librbd.so.1" : "librados.so.2";
        return Linker.nativeLinker().downcallHandle(Libraries.lookup(library).findOrThrow(name), type);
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
                    pool, object, osdClass, method, input, input.byteSize(), output, output.byteSize());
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
