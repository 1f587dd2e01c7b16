package io.nvmf4j.rdma;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.RdmaPrivateData;
import io.nvmf4j.proto.Text;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.VerbsException;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns the error numbers and events of RDMA into one line with the cause and the remedy. */
final class Advice {
    private Advice() {}

    static String show(InetSocketAddress address) {
        String host = address.getAddress().getHostAddress();
        return (address.getAddress() instanceof Inet6Address ? "[" + host + "]" : host) + ":" + address.getPort();
    }

    /** librdmacm says "no such device" for three different faults, which the kernel's list and the device nodes tell apart. */
    static IOException onOpening(VerbsException cause, Path kernelDevices, Path deviceNodes) {
        List<String> devices = names(kernelDevices);
        String message;
        if (cause.errno() == Errno.EACCES || cause.errno() == Errno.EPERM) {
            message = "no permission to open " + deviceNodes + "/rdma_cm: give this user access to the files there";
        } else if (cause.errno() != Errno.ENODEV && cause.errno() != Errno.ENOENT && cause.errno() != Errno.ENOSYS) {
            return cause;
        } else if (devices.isEmpty()) {
            message = "this machine has no RDMA device: add a software one with"
                    + " 'rdma link add rxe0 type rxe netdev INTERFACE', or use nvme+tcp://";
        } else if (!names(deviceNodes).contains("rdma_cm")) {
            message = "the kernel has " + String.join(", ", devices) + ", but " + deviceNodes + "/rdma_cm is missing:"
                    + " run 'modprobe rdma_ucm', or give the container '--device " + deviceNodes + "'";
        } else {
            message = "the kernel has " + String.join(", ", devices) + ", which libibverbs cannot open: install"
                    + " ibverbs-providers, and check access to " + deviceNodes + "/uverbs*";
        }
        return new IOException(message, cause);
    }

    static String onListening(VerbsException cause) {
        return switch (cause.errno()) {
            case Errno.EADDRINUSE ->
                "the port is in use (on iWARP, also by TCP): stop the other listener, or choose another port";
            case Errno.ENODEV, Errno.EADDRNOTAVAIL ->
                "no RDMA device has that address: 'rdma link' shows the interfaces that have one, and 'ip address' their addresses";
            case Errno.EACCES -> "a port below 1024 needs CAP_NET_BIND_SERVICE: choose a higher one";
            default -> String.valueOf(cause.getMessage());
        };
    }

    static String onResolving(int errno, @Nullable InetAddress source) {
        String cause = " (" + Errno.describe(errno) + "): ";
        if (errno == Errno.ETIMEDOUT) {
            return "nothing answers at that address" + cause + "check the address and the link";
        }
        if (source != null) {
            return "no RDMA device reaches it from " + source.getHostAddress() + cause
                    + "--host-traddr must be an address of an interface that 'rdma link' shows, with a route to the target";
        }
        return "no RDMA device has a route to it" + cause
                + "compare 'ip route get ADDRESS' with 'rdma link', or choose the interface with --host-traddr";
    }

    /** The status is InfiniBand's reason, or on iWARP a negated error number. */
    static String onRefusal(int status, byte[] privateData) {
        boolean byTarget = status == CmEvent.REJECTED_BY_PEER || status < 0;
        OptionalInt reason = byTarget ? RdmaPrivateData.rejectStatus(privateData) : OptionalInt.empty();
        if (reason.isPresent()) {
            String remedy = switch (reason.getAsInt()) {
                case RdmaPrivateData.NO_RESOURCES -> "see its log, or ask for fewer or smaller queues";
                case RdmaPrivateData.INVALID_SEND_QUEUE_SIZE, RdmaPrivateData.INVALID_RECEIVE_QUEUE_SIZE ->
                    "use a smaller --queue-size";
                default -> "see its log";
            };
            return "the target refused the queue (" + RdmaPrivateData.describe(reason.getAsInt()) + "): " + remedy;
        }
        return switch (status) {
            case CmEvent.REJECTED_NO_LISTENER, -Errno.ECONNREFUSED ->
                "connection refused, nothing listens there: check the port, and that the target runs and listens on RDMA";
            case CmEvent.REJECTED_BY_PEER, -Errno.ECONNRESET ->
                "the target refused the queue without a reason: see its log";
            case CmEvent.REJECTED_STALE ->
                "the target keeps mistaking the connection for an earlier one: try again shortly";
            default ->
                "the connection failed (" + describe(status) + "): check the link, and the kernel log at both ends";
        };
    }

    /** Why an event ends a connection or a listener. */
    static String onEnding(CmEvent event, String peer) {
        return switch (event.type()) {
            case DISCONNECTED -> "the " + peer + " closed the connection";
            case DEVICE_REMOVAL -> "the RDMA device was removed";
            case ADDRESS_CHANGE -> "the address moved to another RDMA device";
            case REJECTED -> "the " + peer + " gave up connecting";
            case UNREACHABLE ->
                "the " + peer + " does not answer (" + describe(event.status())
                        + "): check that it has an RDMA device of the same kind, and that the network passes RDMA";
            default -> "the RDMA handshake failed (" + describe(event.status()) + "): see the kernel log at both ends";
        };
    }

    /** Why a target could not make a queue. If the host has left, that can fail before the event that says so is read. */
    static String onPreparing(Throwable failure) {
        return failure.getCause() instanceof VerbsException failed
                        && failed.errno() == Errno.EINVAL
                        && String.valueOf(failed.getMessage()).contains("rdma_create_qp")
                ? "the host probably gave up connecting (" + failed.getMessage()
                        + "): if it did not, see the kernel log"
                : String.valueOf(failure.getMessage());
    }

    /** The kernel counts what drivers pin too, so it can refuse what the budget allowed. */
    static IOException onPinning(String attempt, IOException cause, LockedMemory budget) {
        boolean memlock = cause instanceof VerbsException failed
                && (failed.errno() == Errno.ENOMEM || failed.errno() == Errno.EPERM)
                && budget.limitBytes() != LockedMemory.UNLIMITED;
        String remedy = memlock
                ? ": the memlock limit is " + Text.bytes(budget.limitBytes()) + ". Raise it with 'ulimit -l unlimited',"
                        + " LimitMEMLOCK=infinity in a systemd unit, or '--ulimit memlock=-1' for Docker"
                : ": ask for fewer or smaller queues, or see the kernel log";
        return new IOException("cannot " + attempt + " (" + cause.getMessage() + ")" + remedy, cause);
    }

    private static String describe(int status) {
        return status < 0 ? Errno.describe(-status) : "status " + status;
    }

    private static List<String> names(Path directory) {
        try (Stream<Path> entries = Files.list(directory)) {
            return entries.map(entry -> Text.printable(entry.getFileName().toString()))
                    .sorted()
                    .toList();
        } catch (IOException e) {
            return List.of();
        }
    }
}
