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
    private static final int GET_ROUTE = 26;
    private static final int FIXED_BYTES = 12;
    private static final int TYPE_AT = 7;
    private static final int TYPE_LOCAL = 2;
    private static final int DESTINATION = 1;
    private static final int SOURCE = 2;
    private static final int INTERFACE = 4;
    private static final int GATEWAY = 5;
    private static final int PREFERRED_SOURCE = 7;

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
            reply = Netlink.request(Netlink.ROUTES, GET_ROUTE, false, request(target, from)).stream()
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
        Map<Integer, ByteBuffer> attributes = Netlink.attributes(reply, FIXED_BYTES);
        boolean local = reply.get(TYPE_AT) == TYPE_LOCAL;
        InetAddress used = from != null ? from : address(attributes.get(PREFERRED_SOURCE));
        NetworkInterface link = local ? NetworkInterface.getByInetAddress(target) : null;
        ByteBuffer index = attributes.get(INTERFACE);
        if (link == null && index != null) {
            link = NetworkInterface.getByIndex(index.getInt(0));
        }
        if (link == null || used == null) {
            throw new IOException("the route has no interface with an address");
        }
        return new IpRoute(link.getName(), used, address(attributes.get(GATEWAY)), local);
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
                Netlink.buffer(FIXED_BYTES + (4 + bytes.length) * (source == null ? 1 : 2) + (scope == 0 ? 0 : 8));
        byte bits = (byte) (bytes.length * Byte.SIZE);
        request.put((byte) SockAddr.family(target)).put(bits).put(source == null ? 0 : bits);
        put(request.position(FIXED_BYTES), DESTINATION, bytes);
        if (source != null) {
            put(request, SOURCE, source.getAddress());
        }
        if (scope != 0) {
            put(request, INTERFACE, Netlink.buffer(4).putInt(scope).array());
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
