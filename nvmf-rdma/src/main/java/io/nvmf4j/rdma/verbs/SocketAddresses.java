package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import io.nvmf4j.rdma.generated.rdma_h;
import io.nvmf4j.rdma.generated.sockaddr_in;
import io.nvmf4j.rdma.generated.sockaddr_in6;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteOrder;

/** Converts to and from {@code struct sockaddr}. The family and the port lie alike in both of its forms. */
final class SocketAddresses {
    private static final ValueLayout.OfShort PORT = JAVA_SHORT.withOrder(ByteOrder.BIG_ENDIAN);

    private SocketAddresses() {}

    static MemorySegment encode(Arena arena, InetSocketAddress address) {
        MemorySegment out = sockaddr_in6.allocate(arena);
        MemorySegment host = MemorySegment.ofArray(address.getAddress().getAddress());
        out.set(PORT, sockaddr_in.sin_port$offset(), (short) address.getPort());
        if (address.getAddress() instanceof Inet6Address version6) {
            sockaddr_in6.sin6_family(out, (short) rdma_h.AF_INET6());
            sockaddr_in6.sin6_addr(out, host);
            sockaddr_in6.sin6_scope_id(out, version6.getScopeId());
        } else {
            sockaddr_in.sin_family(out, (short) rdma_h.AF_INET());
            sockaddr_in.sin_addr(out, host);
        }
        return out;
    }

    static InetSocketAddress decode(MemorySegment in) {
        int port = Short.toUnsignedInt(in.get(PORT, sockaddr_in.sin_port$offset()));
        try {
            if (sockaddr_in.sin_family(in) != rdma_h.AF_INET6()) {
                return new InetSocketAddress(
                        InetAddress.getByAddress(sockaddr_in.sin_addr(in).toArray(JAVA_BYTE)), port);
            }
            byte[] host = sockaddr_in6.sin6_addr(in).toArray(JAVA_BYTE);
            int scope = sockaddr_in6.sin6_scope_id(in);
            return new InetSocketAddress(
                    scope == 0 ? InetAddress.getByAddress(host) : Inet6Address.getByAddress(null, host, scope), port);
        } catch (UnknownHostException e) {
            throw new IllegalStateException("an address has 4 or 16 bytes", e);
        }
    }
}
