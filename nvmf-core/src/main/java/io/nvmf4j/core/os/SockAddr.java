package io.nvmf4j.core.os;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteOrder;

/** Converts to and from {@code struct sockaddr_in} and {@code struct sockaddr_in6}. */
public final class SockAddr {
    /** The size of the larger of the two. */
    public static final int BYTES = 28;

    private static final int AF_INET = 2;
    private static final int AF_INET6 = 10;
    private static final ValueLayout.OfShort PORT = JAVA_SHORT.withOrder(ByteOrder.BIG_ENDIAN);
    private static final int PORT_AT = 2;
    private static final int IPV4_AT = 4;
    private static final int IPV6_AT = 8;
    private static final int SCOPE_AT = 24;

    private SockAddr() {}

    public static int family(InetAddress address) {
        return address instanceof Inet6Address ? AF_INET6 : AF_INET;
    }

    /** An empty address, whose family is AF_UNSPEC. */
    public static MemorySegment allocate(Arena arena) {
        return arena.allocate(BYTES, Long.BYTES);
    }

    public static MemorySegment encode(Arena arena, InetSocketAddress address) {
        MemorySegment struct = allocate(arena);
        byte[] bytes = address.getAddress().getAddress();
        struct.set(JAVA_SHORT, 0, (short) family(address.getAddress()));
        struct.set(PORT, PORT_AT, (short) address.getPort());
        MemorySegment.copy(bytes, 0, struct, JAVA_BYTE, bytes.length == 4 ? IPV4_AT : IPV6_AT, bytes.length);
        if (address.getAddress() instanceof Inet6Address scoped) {
            struct.set(JAVA_INT, SCOPE_AT, scoped.getScopeId());
        }
        return struct;
    }

    public static InetSocketAddress decode(MemorySegment struct) {
        boolean ipv6 = struct.get(JAVA_SHORT, 0) == AF_INET6;
        byte[] bytes = struct.asSlice(ipv6 ? IPV6_AT : IPV4_AT, ipv6 ? 16 : 4).toArray(JAVA_BYTE);
        int scope = ipv6 ? struct.get(JAVA_INT, SCOPE_AT) : 0;
        try {
            return new InetSocketAddress(
                    scope == 0 ? InetAddress.getByAddress(bytes) : Inet6Address.getByAddress(null, bytes, scope),
                    Short.toUnsignedInt(struct.get(PORT, PORT_AT)));
        } catch (UnknownHostException e) {
            throw new IllegalStateException("an address of " + bytes.length + " bytes", e);
        }
    }
}
