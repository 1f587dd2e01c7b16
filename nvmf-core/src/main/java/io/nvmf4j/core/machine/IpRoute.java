package io.nvmf4j.core.machine;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.SockAddr;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.ByteBuffer;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The route that the kernel would use to reach an address.
 *
 * @param interfaceName for an address of this machine, the interface that has it
 * @param gateway null if the address is on the link
 * @param local whether the packets never leave this machine
 */
public record IpRoute(
        String interfaceName, InetAddress source, @Nullable InetAddress gateway, boolean local) {
    private static final int RTM_GETROUTE = 26;
    private static final int RTMSG_BYTES = 12;
    private static final int RTM_TYPE_AT = 7;
    private static final int RTN_LOCAL = 2;
    private static final int RTA_DST = 1;
    private static final int RTA_SRC = 2;
    private static final int RTA_OIF = 4;
    private static final int RTA_GATEWAY = 5;
    private static final int RTA_PREFSRC = 7;

    /**
     * Looks up the route as 'ip route get' does, without sending a packet.
     *
     * @throws IOException with a {@link Diagnosis} if there is no route, and without one if the lookup itself fails
     */
    public static IpRoute to(InetAddress target, @Nullable InetAddress source) throws IOException {
        InetAddress from = source == null || source.isAnyLocalAddress() ? null : source;
        if (from != null && !from.isLoopbackAddress() && NetworkInterface.getByInetAddress(from) == null) {
            throw notLocal(from).failure();
        } else if (from != null && SockAddr.family(from) != SockAddr.family(target)) {
            throw new IOException("the two addresses are of different IP versions");
        }
        ByteBuffer reply;
        try {
            reply = Netlink.request(Netlink.ROUTES, RTM_GETROUTE, false, request(target, from)).stream()
                    .findFirst()
                    .orElseThrow(() -> new IOException("the kernel names no route"));
        } catch (ErrnoException e) {
            if (e.errno() != Errno.ENETUNREACH && e.errno() != Errno.EHOSTUNREACH) {
                throw e;
            }
            throw FailureCause.NO_ROUTE
                    .seen(
                            "this machine has no route to " + RdmaSysfs.show(target) + " (" + Errno.describe(e.errno())
                                    + ")",
                            "check the address, and 'ip route'")
                    .failure(e);
        }
        Map<Integer, ByteBuffer> attributes = Netlink.attributes(reply, RTMSG_BYTES);
        boolean local = reply.get(RTM_TYPE_AT) == RTN_LOCAL;
        InetAddress used = from != null ? from : address(attributes.get(RTA_PREFSRC));
        NetworkInterface link = local ? NetworkInterface.getByInetAddress(target) : null;
        ByteBuffer index = attributes.get(RTA_OIF);
        if (link == null && index != null) {
            link = NetworkInterface.getByIndex(index.getInt(0));
        }
        if (link == null || used == null) {
            throw new IOException("the route has no interface with an address");
        }
        return new IpRoute(link.getName(), used, address(attributes.get(RTA_GATEWAY)), local);
    }

    public static Diagnosis notLocal(InetAddress source) {
        return FailureCause.NOT_LOCAL.seen(
                "the source " + source.getHostAddress() + " is not a local address",
                "Give a --host-traddr that 'ip address' shows, or none");
    }

    /** Like {@link #to}, but RDMA uses the interface that has the source address, whatever the route says. */
    public static IpRoute overRdma(InetAddress target, @Nullable InetAddress source) throws IOException {
        IpRoute route = to(target, source);
        NetworkInterface link = source == null ? null : NetworkInterface.getByInetAddress(source);
        return link == null ? route : new IpRoute(link.getName(), route.source, route.gateway, route.local);
    }

    private static ByteBuffer request(InetAddress target, @Nullable InetAddress source) {
        byte[] bytes = target.getAddress();
        int scope = target instanceof Inet6Address six && six.isLinkLocalAddress() ? six.getScopeId() : 0;
        ByteBuffer request =
                Netlink.buffer(RTMSG_BYTES + (4 + bytes.length) * (source == null ? 1 : 2) + (scope == 0 ? 0 : 8));
        byte bits = (byte) (bytes.length * Byte.SIZE);
        request.put((byte) SockAddr.family(target)).put(bits).put(source == null ? 0 : bits);
        put(request.position(RTMSG_BYTES), RTA_DST, bytes);
        if (source != null) {
            put(request, RTA_SRC, source.getAddress());
        }
        if (scope != 0) {
            put(request, RTA_OIF, Netlink.buffer(4).putInt(scope).array());
        }
        return request;
    }

    private static void put(ByteBuffer request, int type, byte[] value) {
        request.putShort((short) (4 + value.length)).putShort((short) type).put(value);
    }

    private static @Nullable InetAddress address(@Nullable ByteBuffer attribute) throws IOException {
        if (attribute == null) {
            return null;
        }
        byte[] bytes = new byte[attribute.limit()];
        attribute.get(0, bytes);
        return InetAddress.getByAddress(bytes);
    }
}
