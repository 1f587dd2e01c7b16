package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.rdma.generated.rdma_functions;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * The verbs calls of the data path. They use constant handles and pass pointers as {@code long}s, so none allocates.
 * None is linked as critical: posting is a system call on a software device, and a batch spreads the cost of the native
 * transition.
 */
final class DataPathCalls {
    private static final MethodHandle THREE_POINTERS =
            link(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    private static final MethodHandle POLL = link(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_LONG));
    private static final MethodHandle NOTIFY = link(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT));
    private static final MethodHandle ACKNOWLEDGE = link(FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_INT));
    private static final MemorySegment GET_EVENT = rdma_functions.ibv_get_cq_event$address();
    private static final MemorySegment ACKNOWLEDGE_EVENTS = rdma_functions.ibv_ack_cq_events$address();

    private DataPathCalls() {}

    /** Returns 0 or a positive error number. Providers differ in the sign that they use. */
    static int post(MemorySegment function, long queuePair, long first, long failedOut) {
        try {
            return Math.abs((int) THREE_POINTERS.invokeExact(function, queuePair, first, failedOut));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int poll(MemorySegment function, long queue, int maxEntries, long array) {
        try {
            return (int) POLL.invokeExact(function, queue, maxEntries, array);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int requestNotification(MemorySegment function, long queue) {
        try {
            return (int) NOTIFY.invokeExact(function, queue, 0);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    /** The scratch space has room for two pointers. */
    static void takeNotification(long channel, long queue, long scratch) {
        try {
            if ((int) THREE_POINTERS.invokeExact(GET_EVENT, channel, scratch, scratch + Long.BYTES) == 0) {
                ACKNOWLEDGE.invokeExact(ACKNOWLEDGE_EVENTS, queue, 1);
            }
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    private static MethodHandle link(FunctionDescriptor descriptor) {
        return Linker.nativeLinker().downcallHandle(descriptor);
    }
}
