package io.nvmf4j.daemon.config;

import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Optional;

/** Examines the host of a listener without waiting for DNS. A host name is neither local nor missing. */
public final class IpAddresses {
    private IpAddresses() {}

    /** Empty for a host name. */
    public static Optional<InetAddress> parse(String host) {
        try {
            return Optional.of(InetAddress.ofLiteral(host));
        } catch (IllegalArgumentException e) {
            return Optional.empty();
        }
    }

    public static boolean isLocal(String host) {
        return parse(host).flatMap(IpAddresses::isOnThisMachine).orElse(false);
    }

    public static boolean isMissing(String host) {
        return !parse(host).flatMap(IpAddresses::isOnThisMachine).orElse(true);
    }

    private static Optional<Boolean> isOnThisMachine(InetAddress address) {
        try {
            return Optional.of(address.isLoopbackAddress()
                    || address.isAnyLocalAddress()
                    || NetworkInterface.getByInetAddress(address) != null);
        } catch (SocketException e) {
            return Optional.empty();
        }
    }
}
