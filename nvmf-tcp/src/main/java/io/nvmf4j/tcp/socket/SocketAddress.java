package io.nvmf4j.tcp.socket;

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

/** A struct sockaddr_in or sockaddr_in6 with its length, for the span of one call. At first its family is AF_UNSPEC. */
final class SocketAddress {
    static final int AF_INET = 2;
    static final int AF_INET6 = 10;
    static final int BYTES = 28;

    private static final ValueLayout.OfShort PORT = JAVA_SHORT.withOrder(ByteOrder.BIG_ENDIAN);
    private static final int PORT_AT = 2;
    private static final int IPV4_AT = 4;
    private static final int IPV6_AT = 8;
    private static final int SCOPE_AT = 24;

    private final MemorySegment struct;

    SocketAddress(Arena arena) {
        struct = arena.allocate(BYTES + Integer.BYTES, Long.BYTES);
        struct.set(JAVA_INT, BYTES, BYTES);
    }

    static int family(InetAddress address) {
        return address instanceof Inet6Address ? AF_INET6 : AF_INET;
    }

    SocketAddress set(InetAddress address, int port) {
        byte[] bytes = address.getAddress();
        struct.set(JAVA_SHORT, 0, (short) family(address));
        struct.set(PORT, PORT_AT, (short) port);
        MemorySegment.copy(bytes, 0, struct, JAVA_BYTE, bytes.length == 4 ? IPV4_AT : IPV6_AT, bytes.length);
        if (address instanceof Inet6Address scoped) {
            struct.set(JAVA_INT, SCOPE_AT, scoped.getScopeId());
        }
        return this;
    }

    InetSocketAddress get() {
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

    long address() {
        return struct.address();
    }

    long lengthAddress() {
        return struct.address() + BYTES;
    }
}
