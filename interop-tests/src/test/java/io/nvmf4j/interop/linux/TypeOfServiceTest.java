package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.Nvmet;
import org.junit.jupiter.api.Test;

/** Checks the DSCP of the packets that a host sends with {@code --tos}. */
@LabTest(Fabric.SOFT_ROCE)
class TypeOfServiceTest {
    /** Matches RoCE packets, except those of the connection manager's queue pair, and TCP segments with data. */
    private static final String FROM_HOST = "src host 192.0.2.2 and"
            + " (udp dst port 4791 and udp[12:4] & 0xffffff != 1 or tcp[tcpflags] & tcp-push != 0)";

    @Test
    void tos106IsDscp26OnEveryQueue(Lab lab) {
        lab.output(Lab.WIRE + " up rxe");
        lab.afterwards(Lab.WIRE + " down rxe");
        Nvmet rdma = lab.nvmet(1 << 20);
        Nvmet tcp = lab.nvmet(lab.newEndpoint().over("tcp"), 1 << 20);
        GuestProcess capture = lab.start("exec tcpdump -i fabric0 -Z root --immediate-mode -s 96 -w capture 2>&1");
        capture.awaitLine("listening on");
        CommandJvm commands = new CommandJvm(lab);
        for (Nvmet nvmet : new Nvmet[] {rdma, tcp}) {
            commands.run("perf " + nvmet.uri() + " --tos 106 --host-traddr 192.0.2.2 --rw randread --queues 2 --depth 1"
                    + " --warmup 0 --time 0.3" + CommandJvm.LONG_TIMEOUTS);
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
}
