package io.nvmf4j.tcp;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.time.Duration;

/** Turns socket errors into messages that give the cause and the remedy. */
final class TcpErrors {
    private static final int ENFILE = 23;
    private static final int EAFNOSUPPORT = 97;

    private TcpErrors() {}

    static String address(InetSocketAddress address) {
        return new Endpoint(TransportType.TCP, address.getAddress().getHostAddress(), address.getPort()).toString();
    }

    static String seconds(Duration time) {
        return BigDecimal.valueOf(time.toMillis(), 3).stripTrailingZeros().toPlainString() + " s";
    }

    static String listenFailure(int errno) {
        return switch (errno) {
            case Errno.EADDRINUSE ->
                "the address is in use. Stop what listens there ('ss -ltnp' shows it), or choose another port";
            case Errno.EADDRNOTAVAIL ->
                "it is not a local address. Choose one that 'ip address' shows, or 0.0.0.0 for all";
            case Errno.EACCES -> "permission denied. Choose a port above 1023, or grant CAP_NET_BIND_SERVICE";
            default -> anyFailure(errno);
        };
    }

    static IOException connectFailure(int errno) {
        return switch (errno) {
            case Errno.ECONNREFUSED ->
                FailureCause.NO_LISTENER.failure(
                        "connection refused",
                        "Check that the target is running, and listens for TCP on this address and port");
            case Errno.ENETUNREACH, Errno.EHOSTUNREACH ->
                FailureCause.NO_ROUTE.failure(
                        "the address is unreachable", "Check it, the route to it ('ip route get') and any firewall");
            case Errno.ETIMEDOUT -> noAnswer("no answer");
            case Errno.EACCES, Errno.EPERM ->
                FailureCause.NO_ROUTE.failure("this machine forbids the connection", "Check its firewall and routes");
            default -> new IOException(anyFailure(errno));
        };
    }

    static IOException noAnswer(String seen) {
        return FailureCause.NO_ANSWER.failure(seen, "Check the address, that the machine is up, and any firewall");
    }

    static String anyFailure(int errno) {
        return switch (errno) {
            case Errno.EMFILE, ENFILE ->
                "out of file descriptors. Raise the limit with 'ulimit -n', or LimitNOFILE in a systemd unit";
            case EAFNOSUPPORT -> "IPv6 is switched off on this machine. Use an IPv4 address";
            default -> Errno.describe(errno);
        };
    }

    static boolean meansClosed(long result) {
        return result == 0 || result == -Errno.EPIPE;
    }

    /** Why the connection ended, given the result of a send or receive. */
    static String lost(String peer, long result) {
        return meansClosed(result)
                ? "the " + peer + " closed the connection"
                : "the connection to the " + peer + " failed: " + Errno.describe((int) -result);
    }
}
