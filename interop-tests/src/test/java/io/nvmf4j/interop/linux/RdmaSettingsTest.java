package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.CommandLoop;
import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Nvmet;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/**
 * Checks the transports' settings against Linux, over a link where the packets can be captured. All hosts and targets of
 * ours share one JVM.
 */
@LabTest(Fabric.SOFT_ROCE)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class RdmaSettingsTest {
    private static final String NQN = "nqn.2026-12.org.example:settings-";
    private static final long SIZE_BYTES = 4 << 20;
    private static final String FROM_TARGET = "src host 192.0.2.1";

    /** Matches RoCE packets, except those of the connection manager's queue pair, and TCP segments with data. */
    private static final String TRAFFIC =
            "(udp dst port 4791 and udp[12:4] & 0xffffff != 1 or tcp[tcpflags] & tcp-push != 0)";

    // InfiniBand's opcodes for a reliable connection.
    private static final String READ_REQUEST = "udp dst port 4791 and udp[8] = 0x0c";
    private static final String SEND_WITH_INVALIDATE = "udp dst port 4791 and udp[8] = 0x17";

    private CommandJvm commands;
    private String directory;

    @BeforeAll
    void start(Lab lab) {
        lab.output(Lab.WIRE + " up rxe");
        lab.afterwards(Lab.WIRE + " down rxe");
        commands = new CommandJvm(lab);
        directory = lab.scratch();
    }

    @Test
    void aHostsTos106IsDscp26OnEveryQueue(Lab lab) {
        Nvmet rdma = lab.nvmet(1 << 20);
        Nvmet tcp = lab.nvmet(lab.newEndpoint().over("tcp"), 1 << 20);

        capture(lab, () -> {
            for (Nvmet nvmet : List.of(rdma, tcp)) {
                commands.run("perf " + nvmet.uri() + " --tos 106 --host-traddr 192.0.2.2 --rw randread --queues 2"
                        + " --depth 1 --warmup 0 --time 0.3" + Nvmet.LONG_KEEP_ALIVE);
            }
        });

        assertDscp26OnThreeQueues(lab, "src host 192.0.2.2 and udp");
        assertDscp26OnThreeQueues(lab, "src host 192.0.2.2 and tcp");
    }

    /** RoCE has no such setting for a listener, because both directions take the host's. */
    @Test
    void aListenersTos106IsDscp26OnEveryTcpQueue(Lab lab) {
        Endpoint endpoint = serve(lab.newEndpoint().over("tcp"), "--tos 106");

        capture(lab, () -> connect(lab, endpoint).device());

        assertDscp26OnThreeQueues(lab, FROM_TARGET + " and tcp");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    /** A probe on the driver shows the timeouts. Linux's host chooses a longer one for its own queue pairs. */
    @Test
    void aListenersAckTimeoutReachesEachQueuePair(Lab lab) {
        Endpoint endpoint = serve(lab.newEndpoint(), "--ack-timeout 250ms");
        lab.afterwards("cd /sys/kernel/tracing; echo 0 > events/enable; echo > kprobe_events; echo > trace");
        lab.output("""
                mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
                cd /sys/kernel/tracing
                echo 'p:modify rxe_qp_from_attr timeout=attr->timeout:u8 mask' > kprobe_events || { cat error_log; false; }
                echo 'mask & 0x200' > events/kprobes/modify/filter # IB_QP_TIMEOUT
                echo 1 > events/kprobes/modify/enable
                """);

        connect(lab, endpoint).device();

        assertThat(lab.output("grep -v -e '^#' -e ' kworker/' /sys/kernel/tracing/trace | grep -o 'timeout=[0-9]*'")
                        .lines())
                .as("4.096 µs times 2 to the 16th is 268 ms")
                .containsExactly("timeout=16", "timeout=16", "timeout=16");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void withoutCapsulesOrSharedReceivesEachWriteIsFetchedAndItsKeyInvalidated(Lab lab) {
        Endpoint endpoint = serve(lab.newEndpoint(), "--in-capsule-data-size 0 --no-shared-receive-queues");
        LinuxHost host = connect(lab, endpoint);
        assertThat(commandCapsuleBytes(lab, host)).isEqualTo(64);

        captureEightWrites(lab, host, "4K");

        assertThat(packets(lab, READ_REQUEST)).isEqualTo(8);
        assertThat(packets(lab, SEND_WITH_INVALIDATE)).isGreaterThanOrEqualTo(8);
        LinuxChecks.writeAndVerify(lab, host.device(), SIZE_BYTES);
        assertThat(RdmaCounts.at(lab, controlSocket(endpoint)).get("shared_receives"))
                .isZero();
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void aLargerCapsuleCarriesALargerWrite(Lab lab) {
        LinuxHost host = connect(lab, serve(lab.newEndpoint(), "--in-capsule-data-size 16k"));
        assertThat(commandCapsuleBytes(lab, host)).isEqualTo(64 + 16384);

        captureEightWrites(lab, host, "16K");

        assertThat(packets(lab, TRAFFIC)).isGreaterThanOrEqualTo(8);
        assertThat(packets(lab, READ_REQUEST)).isZero();
        LinuxChecks.writeAndVerify(lab, host.device(), SIZE_BYTES);
        LinuxChecks.assertNoKernelErrors(lab);
    }

    private Endpoint serve(Endpoint endpoint, String options) {
        commands.run(CommandLoop.BACKGROUND
                + " serve mem:%d --allow-any-host --nqn %s --listen %s --control %s --state-dir %s/state-%d %s"
                        .formatted(
                                SIZE_BYTES,
                                NQN + endpoint.port(),
                                endpoint.uri(),
                                controlSocket(endpoint),
                                directory,
                                endpoint.port(),
                                options));
        commands.process().awaitLine("^ready .*" + NQN + endpoint.port());
        return endpoint;
    }

    private String controlSocket(Endpoint endpoint) {
        return directory + "/control-" + endpoint.port();
    }

    private static LinuxHost connect(Lab lab, Endpoint endpoint) {
        return lab.connect(endpoint, NQN + endpoint.port(), "--host-traddr 192.0.2.2");
    }

    private static int commandCapsuleBytes(Lab lab, LinuxHost host) {
        return 16
                * Json.from(lab, "nvme id-ctrl -o json " + host.controller())
                        .required("ioccsz")
                        .asInt();
    }

    private static void captureEightWrites(Lab lab, LinuxHost host, String size) {
        String device = host.device();
        capture(lab, () -> lab.output("""
                head -c 128K /dev/urandom > data
                dd if=data of=%s oflag=direct bs=%s count=8 status=none
                dd if=%1$s iflag=direct bs=%2$s count=8 status=none | cmp - <(dd if=data bs=%2$s count=8 status=none)
                """.formatted(device, size)));
    }

    private static void capture(Lab lab, Runnable traffic) {
        GuestProcess capture = lab.start("exec tcpdump -i fabric0 -Z root --immediate-mode -s 96 -w capture 2>&1");
        capture.awaitLine("listening on");
        traffic.run();
        capture.signal("TERM");
        capture.await().orFail();
    }

    /** Counts the target's packets in the capture. One that was sent again is counted once. */
    private static int packets(Lab lab, String filter) {
        return Integer.parseInt(lab.output(
                "tcpdump -nr capture -x '%s and %s' | awk '/0x0020:/ { print $2 $3 $4 $5 }' | sort -u | wc -l"
                        .formatted(FROM_TARGET, filter)));
    }

    private static void assertDscp26OnThreeQueues(Lab lab, String sender) {
        String packets = "tcpdump -nr capture '%s and %s%%s'".formatted(sender, TRAFFIC);
        assertThat(lab.output(packets.formatted(" and ip[1] >> 2 != 26"))).isEmpty();
        // Each queue has a port of its own at one end, on RoCE too.
        assertThat(lab.output(packets.formatted("") + " | cut -d ' ' -f 3,5 | sort -u")
                        .lines())
                .hasSizeGreaterThanOrEqualTo(3);
    }
}
