package io.nvmf4j.cli.doctor;

import io.nvmf4j.core.machine.Netlink;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.machine.RdmaSysfs.Port;
import io.nvmf4j.core.os.SockAddr;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Reads the counters that rise when packets are lost. The map is empty if the system has none. */
@FunctionalInterface
public interface LossCounters {
    /** The names that the SoftRoCE, NVIDIA, Broadcom and Intel drivers use, then InfiniBand's standard ones. */
    List<String> DEVICE_COUNTERS = List.of(
            "out_of_seq_request",
            "duplicate_request",
            "rcvd_seq_err",
            "completer_retry_err",
            "retry_exceeded_err",
            "out_of_sequence",
            "packet_seq_err",
            "implied_nak_seq_err",
            "local_ack_timeout_err",
            "roce_adp_retrans",
            "to_retransmits",
            "seq_err_naks_rcvd",
            "dup_req",
            "oos_drop_count",
            "RetransSegs",
            "port_rcv_errors",
            "port_xmit_discards",
            "symbol_error");

    Map<String, Long> read() throws IOException;

    /** A port's counters cover all its traffic, not only this process's. */
    static LossCounters ofPorts(RdmaSysfs machine, List<Port> ports) {
        return () -> {
            Map<String, Long> counters = new TreeMap<>();
            ports.forEach(port -> machine.counters(port, DEVICE_COUNTERS::contains)
                    .forEach((name, n) -> counters.merge(name, n, Long::sum)));
            return counters;
        };
    }

    /**
     * Reads the kernel's {@code tcp_info} for each TCP connection to the target, including those of soft iWARP.
     * Duplicate retransmissions are subtracted, since nothing was lost. Out-of-order segments are ignored for a local
     * target, where they only mean that the sender moved to another CPU.
     */
    static LossCounters ofSockets(InetSocketAddress target, boolean local) {
        int byFamily = 20; // SOCK_DIAG_BY_FAMILY
        int info = 2; // INET_DIAG_INFO
        int fixedBytes = 72; // The size of inet_diag_msg
        int destinationAt = 24; // Its idiag_dst. The other offsets are in tcp_info.
        int retransmitsAt = 100;
        int duplicatesAt = 216;
        int outOfOrderAt = 224;
        byte[] address = target.getAddress().getAddress();
        return () -> {
            Map<String, Long> counters = new TreeMap<>();
            for (ByteBuffer socket :
                    Netlink.request(Netlink.SOCKETS, byFamily, true, request(target.getAddress(), target.getPort()))) {
                ByteBuffer state = Netlink.attributes(socket, fixedBytes).get(info);
                if (state != null
                        && state.limit() >= outOfOrderAt + Integer.BYTES
                        && socket.slice(destinationAt, address.length).equals(ByteBuffer.wrap(address))) {
                    long lost = (long) state.getInt(retransmitsAt) - state.getInt(duplicatesAt);
                    counters.merge("tcp_retransmits", lost, Long::sum);
                    if (!local) {
                        counters.merge("tcp_out_of_order", (long) state.getInt(outOfOrderAt), Long::sum);
                    }
                }
            }
            return counters;
        };
    }

    /** An {@code inet_diag_req_v2} for established TCP sockets with this peer port. */
    private static ByteBuffer request(InetAddress peer, int port) {
        ByteBuffer request = Netlink.buffer(56);
        request.put((byte) SockAddr.family(peer)).put((byte) 6).put((byte) 2).putInt(4, 1 << 1);
        return request.order(ByteOrder.BIG_ENDIAN).putShort(10, (short) port);
    }
}
