package io.nvmf4j.core.machine;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Sends one netlink request to the kernel, as 'ip' and 'ss' do. It needs no privilege, and never waits. */
public final class Netlink {
    public static final int ROUTES = 0;
    public static final int SOCKETS = 4;

    private static final int AF_NETLINK = 16;
    private static final int RAW_NONBLOCKING_CLOEXEC = 3 | 0x800 | 0x80000;
    private static final int HEADER_BYTES = 16;
    private static final int BUFFER_BYTES = 32 << 10;
    private static final int NLM_F_REQUEST = 1;
    private static final int NLM_F_DUMP = 0x300;
    private static final int NLMSG_ERROR = 2;
    private static final int NLMSG_DONE = 3;

    private Netlink() {}

    public static ByteBuffer buffer(int sizeBytes) {
        return ByteBuffer.allocate(sizeBytes).order(ByteOrder.nativeOrder());
    }

    /** Returns the replies without their headers: one reply, or for a dump all that match. */
    public static List<ByteBuffer> request(int protocol, int type, boolean dump, ByteBuffer request)
            throws IOException {
        int fd = Errno.check(
                Libc.call("socket", AF_NETLINK, RAW_NONBLOCKING_CLOEXEC, protocol), "opening a netlink socket");
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment memory = arena.allocate(BUFFER_BYTES, Long.BYTES);
            int length = HEADER_BYTES + request.capacity();
            memory.asByteBuffer()
                    .order(ByteOrder.nativeOrder())
                    .putInt(length)
                    .putShort((short) type)
                    .putShort((short) (dump ? NLM_F_REQUEST | NLM_F_DUMP : NLM_F_REQUEST))
                    .put(HEADER_BYTES, request, 0, request.capacity());
            if (Libc.write(fd, memory.address(), length) != length) {
                throw new IOException("the kernel takes no netlink request");
            }
            List<ByteBuffer> replies = new ArrayList<>();
            boolean more = true;
            while (more) {
                long count = Libc.read(fd, memory.address(), BUFFER_BYTES);
                if (count < HEADER_BYTES) {
                    throw new IOException("the kernel gave no netlink answer");
                }
                more = split(ByteBuffer.wrap(memory.asSlice(0, count).toArray(JAVA_BYTE)), replies) && dump;
            }
            return replies;
        } finally {
            Libc.close(fd);
        }
    }

    /** The attributes that follow a reply's fixed part, by type. */
    public static Map<Integer, ByteBuffer> attributes(ByteBuffer reply, int fixedBytes) {
        Map<Integer, ByteBuffer> attributes = new HashMap<>();
        for (int at = fixedBytes; at + 4 <= reply.limit(); ) {
            int length = Math.clamp(Short.toUnsignedInt(reply.getShort(at)), 4, reply.limit() - at);
            attributes.put((int) reply.getShort(at + 2), part(reply, at + 4, length - 4));
            at += aligned(length);
        }
        return attributes;
    }

    /** Adds each message to the replies. Returns false at the end of a dump. */
    private static boolean split(ByteBuffer messages, List<ByteBuffer> replies) throws ErrnoException {
        messages.order(ByteOrder.nativeOrder());
        for (int at = 0; at + HEADER_BYTES <= messages.limit(); ) {
            int length = Math.clamp(messages.getInt(at), HEADER_BYTES, messages.limit() - at);
            int type = messages.getShort(at + 4);
            ByteBuffer body = part(messages, at + HEADER_BYTES, length - HEADER_BYTES);
            if (type == NLMSG_ERROR || type == NLMSG_DONE) {
                if (body.limit() >= Integer.BYTES && body.getInt(0) < 0) {
                    throw new ErrnoException("netlink", -body.getInt(0));
                }
                return false;
            }
            replies.add(body);
            at += aligned(length);
        }
        return true;
    }

    private static ByteBuffer part(ByteBuffer whole, int offsetBytes, int lengthBytes) {
        return whole.slice(offsetBytes, lengthBytes).order(ByteOrder.nativeOrder());
    }

    private static int aligned(int lengthBytes) {
        return (lengthBytes + 3) & -4;
    }
}
