package io.nvmf4j.core.trace;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.proto.fabrics.TransportType;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;

/**
 * Encodes the blocks of a pcapng file, big-endian. Each packet is a Wireshark "exported PDU". It starts with tags that
 * give the addresses and choose the dissector, so the real port does not matter. An NVMe/TCP header and the capsule
 * follow. RDMA capsules get that header too, because the NVMe/RDMA dissector needs packets that only the device sees.
 */
final class Pcapng {
    static final int SECTION = 0x0A0D0D0A;
    static final int INTERFACE = 1;
    static final int PACKET = 6;

    /** A block type for local use, which readers skip. */
    static final int FILLER = 0x8000_4E4A;

    /** A block's type and its two lengths. */
    static final int MIN_BLOCK_BYTES = 12;

    static final int MAX_BLOCK_BYTES = 4096;

    private static final int MAX_TEXT_BYTES = 1024;
    private static final byte[] ZEROES = new byte[MAX_BLOCK_BYTES];
    private static final int BYTE_ORDER_MAGIC = 0x1A2B3C4D;
    private static final short LINK_EXPORTED_PDU = 252;
    private static final List<TransportType> INTERFACES = List.of(TransportType.TCP, TransportType.RDMA);

    private static final int OPTION_COMMENT = 1;
    private static final int OPTION_INTERFACE_NAME = 2;
    private static final int OPTION_APPLICATION = 4;
    private static final int OPTION_TIME_RESOLUTION = 9;
    private static final byte[] NANOSECONDS = {9};

    private static final int TAG_DISSECTOR = 12;
    private static final int TAG_TABLE_NAME = 14;
    private static final int TAG_IPV4_SOURCE = 20;
    private static final int TAG_IPV6_SOURCE = 22;
    private static final int TAG_PORT_TYPE = 24;
    private static final int TAG_SOURCE_PORT = 25;
    private static final int TAG_DESTINATION_PORT = 26;
    private static final int TAG_TABLE_VALUE = 32;
    private static final int PORT_TYPE_TCP = 2;
    private static final int PORT_TYPE_UDP = 3;
    private static final byte[] PORT_TABLE = "tcp.port".getBytes(UTF_8);

    /** This dissector shows plain text in Wireshark's list of packets, where comments do not appear. */
    private static final byte[] TEXT_DISSECTOR = "syslog".getBytes(UTF_8);

    /** Where an Enhanced Packet Block has its two lengths, and its packet. */
    private static final int PACKET_LENGTHS_AT = 20;

    private static final int PACKET_AT = 28;

    private Pcapng() {}

    /** The blocks that start each section. They never vary, so they also identify a file as one of our traces. */
    static byte[] sectionStart() {
        ByteBuffer out = ByteBuffer.allocate(MAX_BLOCK_BYTES).order(ByteOrder.BIG_ENDIAN);
        int start = begin(out, SECTION);
        out.putInt(BYTE_ORDER_MAGIC).putShort((short) 1).putShort((short) 0).putLong(-1);
        option(out, OPTION_APPLICATION, text("nvmf4j"));
        end(out.putInt(0), start);
        for (TransportType transport : INTERFACES) {
            start = begin(out, INTERFACE);
            out.putShort(LINK_EXPORTED_PDU).putShort((short) 0).putInt(0);
            option(out, OPTION_INTERFACE_NAME, text(transport.label()));
            option(out, OPTION_TIME_RESOLUTION, NANOSECONDS);
            end(out.putInt(0), start);
        }
        return Arrays.copyOf(out.array(), out.position());
    }

    /** Adds a command or a response. The comment may be empty. */
    static void capsule(
            ByteBuffer out,
            QueueTrace queue,
            long epochNanos,
            boolean isCommand,
            MemorySegment capsule,
            String comment) {
        int start = beginPacket(out, queue, epochNanos, isCommand);
        tag(out, TAG_TABLE_NAME, PORT_TABLE);
        tag(out, TAG_TABLE_VALUE, Endpoint.DEFAULT_PORT);
        out.putInt(0);
        int capsuleBytes = isCommand ? Command.BYTES : Completion.BYTES;
        int pduBytes = TcpPdu.COMMON_BYTES + capsuleBytes;
        MemorySegment pdu = MemorySegment.ofBuffer(out);
        TcpPdu.putCommon(pdu, 0, isCommand ? TcpPdu.COMMAND : TcpPdu.RESPONSE, 0, 0, pduBytes);
        MemorySegment.copy(capsule, 0, pdu, TcpPdu.COMMON_BYTES, capsuleBytes);
        out.position(out.position() + pduBytes);
        endPacket(out, start, comment);
    }

    /** Adds a packet that is only a line of text. */
    static void note(ByteBuffer out, QueueTrace queue, long epochNanos, String note) {
        int start = beginPacket(out, queue, epochNanos, true);
        tag(out, TAG_DISSECTOR, TEXT_DISSECTOR);
        endPacket(out.putInt(0).put(text(note)), start, note);
    }

    static void filler(ByteBuffer out, int blockBytes) {
        int start = begin(out, FILLER);
        end(out.put(ZEROES, 0, blockBytes - MIN_BLOCK_BYTES), start);
    }

    private static int beginPacket(ByteBuffer out, QueueTrace queue, long epochNanos, boolean toTarget) {
        int start = begin(out, PACKET);
        out.putInt(INTERFACES.indexOf(queue.transport)).putLong(epochNanos).putLong(0);
        InetSocketAddress source = toTarget ? queue.host : queue.target;
        InetSocketAddress destination = toTarget ? queue.target : queue.host;
        address(out, source, 0);
        address(out, destination, 1);
        // Another port type keeps an RDMA queue apart from a TCP queue that has the same numbers.
        tag(out, TAG_PORT_TYPE, queue.transport == TransportType.TCP ? PORT_TYPE_TCP : PORT_TYPE_UDP);
        tag(out, TAG_SOURCE_PORT, source.getPort());
        tag(out, TAG_DESTINATION_PORT, destination.getPort());
        return start;
    }

    private static void endPacket(ByteBuffer out, int start, String comment) {
        int packetBytes = out.position() - start - PACKET_AT;
        out.putInt(start + PACKET_LENGTHS_AT, packetBytes).putInt(start + PACKET_LENGTHS_AT + 4, packetBytes);
        pad(out);
        if (!comment.isEmpty()) {
            option(out, OPTION_COMMENT, text(comment));
            out.putInt(0);
        }
        end(out, start);
    }

    /** A destination's tag is the one after the source's. */
    private static void address(ByteBuffer out, InetSocketAddress address, int tagOffset) {
        byte[] bytes = address.getAddress().getAddress();
        tag(out, (bytes.length == 4 ? TAG_IPV4_SOURCE : TAG_IPV6_SOURCE) + tagOffset, bytes);
    }

    private static int begin(ByteBuffer out, int type) {
        int start = out.position();
        out.putInt(type).putInt(0);
        return start;
    }

    private static void end(ByteBuffer out, int start) {
        int blockBytes = out.position() + 4 - start;
        out.putInt(blockBytes).putInt(start + 4, blockBytes);
    }

    private static void tag(ByteBuffer out, int tag, int value) {
        out.putShort((short) tag).putShort((short) 4).putInt(value);
    }

    /** Unlike an option's, a tag's length includes its padding. */
    private static void tag(ByteBuffer out, int tag, byte[] value) {
        pad(out.putShort((short) tag).putShort((short) (value.length + 3 & ~3)).put(value));
    }

    private static void option(ByteBuffer out, int code, byte[] value) {
        pad(out.putShort((short) code).putShort((short) value.length).put(value));
    }

    private static void pad(ByteBuffer out) {
        while (out.position() % 4 != 0) {
            out.put((byte) 0);
        }
    }

    /** Encodes the text. A long one is truncated between two characters. */
    private static byte[] text(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        int length = Math.min(bytes.length, MAX_TEXT_BYTES);
        while (length < bytes.length && (bytes[length] & 0xC0) == 0x80) {
            length--;
        }
        return Arrays.copyOf(bytes, length);
    }
}
