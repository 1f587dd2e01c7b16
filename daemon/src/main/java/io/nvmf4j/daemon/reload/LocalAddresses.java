package io.nvmf4j.daemon.reload;

import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Optional;

/** Says whether an IP address is this machine's. Both answers are false for a name, which it does not look up. */
public final class LocalAddresses {
    private LocalAddresses() {}

    static boolean has(String host) {
        return isLocal(host).orElse(false);
    }

    public static boolean lacks(String host) {
        return !isLocal(host).orElse(true);
    }

    private static Optional<Boolean> isLocal(String host) {
        try {
            InetAddress address = InetAddress.ofLiteral(host);
            return Optional.of(address.isLoopbackAddress()
                    || address.isAnyLocalAddress()
                    || NetworkInterface.getByInetAddress(address) != null);
        } catch (IllegalArgumentException | SocketException e) {
            return Optional.empty();
        }
    }
}
