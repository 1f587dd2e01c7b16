package io.nvmf4j.rdma.diagnosis;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.rdma.verbs.CmEvent;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns RDMA error numbers and connection manager events into messages that give the cause and the remedy. */
public final class RdmaErrors {
    private RdmaErrors() {}

    public static String show(InetSocketAddress address) {
        String host = address.getAddress().getHostAddress();
        return (address.getAddress() instanceof Inet6Address ? "[" + host + "]" : host) + ":" + address.getPort();
    }

    public static String listenFailure(ErrnoException cause) {
        return switch (cause.errno()) {
            case Errno.EADDRINUSE ->
                "the port is in use (on iWARP, also by TCP): stop the other listener, or choose another port";
            case Errno.ENODEV, Errno.EADDRNOTAVAIL ->
                "no RDMA device has that address: 'rdma link' shows the interfaces that have one, and 'ip address' their addresses";
            case Errno.EACCES -> "a port below 1024 needs CAP_NET_BIND_SERVICE: choose a higher one";
            default -> String.valueOf(cause.getMessage());
        };
    }

    public static IOException resolveFailure(int errno, @Nullable InetAddress source) {
        String error = " (" + Errno.describe(errno) + ")";
        if (errno == Errno.ETIMEDOUT) {
            return FailureCause.NO_ANSWER.failure(
                    "nothing answers at that address" + error, "check the address and the link");
        }
        if (source != null) {
            return FailureCause.NO_ROUTE.failure(
                    "no RDMA device reaches it from " + source.getHostAddress() + error,
                    "--host-traddr must be an address of an interface that 'rdma link' shows, with a route to the target");
        }
        return FailureCause.NO_ROUTE.failure(
                "no RDMA device has a route to it" + error,
                "compare 'ip route get ADDRESS' with 'rdma link', or choose the interface with --host-traddr");
    }

    /** Explains a rejected connection. The status is InfiniBand's reject reason, or on iWARP a negated error number. */
    public static Diagnosis rejection(int status, byte[] privateData) {
        boolean byTarget = status == CmEvent.REJECTED_BY_PEER || status < 0;
        OptionalInt reason = byTarget ? RdmaPrivateData.rejectStatus(privateData) : OptionalInt.empty();
        if (reason.isPresent()) {
            String seen = "the target refused the queue (" + RdmaPrivateData.describe(reason.getAsInt()) + ")";
            return switch (reason.getAsInt()) {
                case RdmaPrivateData.NO_RESOURCES ->
                    FailureCause.TARGET_FULL.seen(seen, "see its log, or ask for fewer or smaller queues");
                case RdmaPrivateData.INVALID_SEND_QUEUE_SIZE, RdmaPrivateData.INVALID_RECEIVE_QUEUE_SIZE ->
                    FailureCause.CONNECT_FAILED.seen(seen, "use a smaller --queue-size");
                default -> FailureCause.CONNECT_FAILED.seen(seen, "see its log");
            };
        }
        return switch (status) {
            case CmEvent.REJECTED_NO_LISTENER, -Errno.ECONNREFUSED ->
                FailureCause.NO_LISTENER.seen(
                        "connection refused, nothing listens there",
                        "check the port, and that the target runs and listens on RDMA");
            case CmEvent.REJECTED_BY_PEER, -Errno.ECONNRESET ->
                FailureCause.CONNECT_FAILED.seen("the target refused the queue without a reason", "see its log");
            case CmEvent.REJECTED_STALE ->
                FailureCause.CONNECT_FAILED.seen(
                        "the target keeps mistaking the connection for an earlier one", "try again shortly");
            default ->
                FailureCause.CONNECT_FAILED.seen(
                        "the connection failed (" + describe(status) + ")",
                        "check the link, and the kernel log at both ends");
        };
    }

    public static Diagnosis unreachable(CmEvent event, String peer) {
        return FailureCause.NO_ANSWER.seen(
                "the " + peer + " does not answer (" + describe(event.status()) + ")",
                "check that it has an RDMA device of the same kind, and that the network passes RDMA");
    }

    /** Why an event ends a connection or a listener. */
    public static String disconnectReason(CmEvent event, String peer) {
        return switch (event.type()) {
            case DISCONNECTED -> "the " + peer + " closed the connection";
            case DEVICE_REMOVAL -> "the RDMA device was removed";
            case ADDRESS_CHANGE -> "the address moved to another RDMA device";
            case REJECTED -> "the " + peer + " gave up connecting";
            case UNREACHABLE -> unreachable(event, peer).message();
            default -> "the RDMA handshake failed (" + describe(event.status()) + "): see the kernel log at both ends";
        };
    }

    /** Why a target could not create a queue. If the host has left, creation can fail before that event is read. */
    public static String setUpFailure(Throwable failure) {
        return failure.getCause() instanceof ErrnoException failed
                        && failed.errno() == Errno.EINVAL
                        && String.valueOf(failed.getMessage()).contains("rdma_create_qp")
                ? "the host probably gave up connecting (" + failed.getMessage()
                        + "): if it did not, see the kernel log"
                : String.valueOf(failure.getMessage());
    }

    /**
     * Explains a failure to create or register. ENOMEM can mean the memlock limit or a limit of the device. The budget
     * counts all that nvmf4j pins, so the memlock limit is the cause only if little of it is left.
     */
    public static IOException resourceFailure(String attempt, IOException cause, LockedMemory budget) {
        int errno = cause instanceof ErrnoException failed ? failed.errno() : 0;
        String seen = "cannot " + attempt + " (" + cause.getMessage() + ")";
        boolean limited = budget.limitBytes() != LockedMemory.UNLIMITED;
        boolean littleIsLeft = budget.availableBytes() < budget.limitBytes() / 8;
        if (limited && (errno == Errno.EPERM || errno == Errno.ENOMEM && littleIsLeft)) {
            return FailureCause.MEMLOCK
                    .seen(seen + ": the memlock limit is " + Text.bytes(budget.limitBytes()), LockedMemory.REMEDY)
                    .failure(cause);
        }
        String remedy = "ask for fewer or smaller queues, or see the kernel log";
        if (errno == Errno.ENOMEM) {
            remedy = "the device has run out; 'rdma resource' shows what all programs take of it. Ask for fewer queues"
                    + (limited && attempt.startsWith("register")
                            ? ", or raise 'ulimit -l' if other libraries in this process pin memory"
                            : "");
        }
        return FailureCause.DEVICE_LIMIT.seen(seen, remedy).failure(cause);
    }

    /** Whether a set-up step failed because the device had no more of something. */
    public static boolean isDeviceFull(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .anyMatch(cause -> cause instanceof ErrnoException failed && failed.errno() == Errno.ENOMEM);
    }

    private static String describe(int status) {
        return status < 0 ? Errno.describe(-status) : "status " + status;
    }
}
