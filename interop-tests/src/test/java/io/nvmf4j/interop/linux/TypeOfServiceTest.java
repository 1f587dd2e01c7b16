package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.Nvmet;
import org.junit.jupiter.api.Test;

/** What {@code --tos} puts on the wire. */
@LabTest(Fabric.SOFT_ROCE)
class TypeOfServiceTest {
    /** RoCE without the connection manager's own queue pair, and TCP with data. */
    private static final String FROM_HOST = "src host 192.0.2.2 and"
            + " (udp dst port 4791 and udp[12:4] & 0xffffff != 1 or tcp[tcpflags] & tcp-push != 0)";

    @Test
    void tos106IsDscp26OnEveryQueue(Lab lab) {
        crossTheLink(lab);
        Nvmet rdma = lab.nvmet(1 << 20);
        Nvmet tcp = lab.nvmet(lab.newEndpoint().over("tcp"), 1 << 20);
        GuestProcess capture = lab.start("exec tcpdump -i fabric0 -Z root --immediate-mode -s 96 -w capture 2>&1");
        capture.awaitLine("listening on");
        Commands commands = new Commands(lab);
        for (Nvmet nvmet : new Nvmet[] {rdma, tcp}) {
            commands.run("perf " + nvmet.uri() + " --tos 106 --host-traddr 192.0.2.2 --rw randread --queues 2 --depth 1"
                    + " --warmup 0 --time 0.3" + Commands.PATIENCE);
        }
        capture.signal("TERM");
        capture.await().orFail();

        assertThat(lab.output("tcpdump -nr capture '" + FROM_HOST + " and ip[1] >> 2 != 26'"))
                .isEmpty();
        // Each queue has a source port of its own, on RoCE too.
        for (String protocol : new String[] {"udp", "tcp"}) {
            String ports = lab.output(
                    "tcpdump -nr capture '%s and %s' | cut -d ' ' -f 3 | sort -u".formatted(FROM_HOST, protocol));
            assertThat(ports.lines()).hasSizeGreaterThanOrEqualTo(3);
        }
    }

    /** What the lab's {@code --wire} does, undone afterwards, which spares a boot. */
    private static void crossTheLink(Lab lab) {
        lab.output("""
                echo 1 > /proc/sys/net/ipv4/conf/all/accept_local
                ip address add 192.0.2.2/24 dev host0
                ip rule add pref 20 lookup local
                ip rule del pref 0
                ip rule add pref 10 iif lo lookup 10
                ip route add table 10 $ADDR dev host0 src 192.0.2.2
                ip route add table 10 192.0.2.2 dev fabric0 src $ADDR
                rdma link add rxe1 type rxe netdev host0
                """);
        lab.afterwards("""
                rdma link del rxe1
                ip rule add pref 0 lookup local
                ip rule del pref 10
                ip rule del pref 20
                ip route flush table 10
                ip address del 192.0.2.2/24 dev host0
                echo 0 > /proc/sys/net/ipv4/conf/all/accept_local
                """);
    }
}
