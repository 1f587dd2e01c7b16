package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Nvmet;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;

/** Faults that need the guest's kernel, under Linux's ext4 or our {@link VerifiedLoad}. Each test can run alone. */
@LabTest(Fabric.SOFT_ROCE)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class LabFaultsTest {
    private static final String NQN = TargetProgram.NQN;
    private static final Duration LONG_KEEP_ALIVE = Duration.ofSeconds(20);

    /** Short, because on nvmet a write in doubt waits for three keep-alive timeouts. */
    private static final Duration SHORT_KEEP_ALIVE = Duration.ofSeconds(2);

    /** Adds an interface that a test may take away, with an RDMA device of this name. */
    private static final String PLUG = """
            ip link add plug0 mtu 9000 type veth
            ip address add 198.51.100.1/24 dev plug0
            ip link set plug0 up
            ip link set "$(ip -o link show plug0 | grep -oP 'plug0@\\K\\w+')" up
            rdma link add %s type rxe netdev plug0
            """;

    /** Writes and syncs files, and keeps a copy of each. None is overwritten, so a lost write stays visible. */
    private static final String FILE_WRITER = """
            for ((n = 1; ; n++)); do
              [[ ! -e stop ]] || exit 0
              head -c $((n * 7919 % 70000 + 1)) /dev/urandom > copies/$n
              dd if=copies/$n of=mnt/files/$n bs=128K conv=fsync status=none
              echo "synced $n"
            done
            """;

    private Lab shared;
    private GuestProgram program;
    private boolean serving;
    private Endpoint rdma;
    private Endpoint tcp;
    private Endpoint pluggable;

    @BeforeAll
    void start(Lab lab) {
        shared = lab;
        rdma = lab.newEndpoint();
        tcp = lab.newEndpoint().over("tcp");
        pluggable = lab.newEndpoint("198.51.100.1");
        // Only once the JVMs have ended can the RDMA devices that they used be deleted.
        lab.afterwards("""
                ! mountpoint -q small || umount small
                [[ ! -e /sys/class/net/plug0 ]] || ip link delete plug0
                [[ ! -e /sys/class/infiniband/rxe1 ]] || %s down rxe
                """.formatted(Lab.WIRE));
        lab.output(PLUG.formatted("plugged") + """
                modprobe -a loop tcp_diag
                mkfs.ext4 -q -b 4096 -m 0 small.img 12M
                mkdir small
                mount -o loop small.img small
                truncate -s %d disk.img small/disk.img
                truncate -s 64M ext4.img
                """.formatted(Journal.DISK_BYTES));
        program = new GuestProgram(lab);
    }

    @AfterEach
    void neitherEndLoggedAnError(Lab lab) {
        assertThat(program.process.stderr()).doesNotContain("internal error", "Exception");
        assertThat(lab.kernelLog().lines())
                .noneMatch(line -> line.matches("(BUG:|EXT4-fs error|Buffer I/O error|JBD2).*"));
    }

    @Test
    @Order(1)
    void linuxKeepsExt4ThroughAFailoverAndTargetRestarts(Lab lab) {
        GuestProcess daemon = lab.start("cd %s; exec nvmf4j serve disk.img small/disk.img ext4.img --state-dir state"
                        .formatted(shared.scratch())
                + " --allow-any-host --nqn %s --listen %s --listen %s".formatted(NQN, rdma.uri(), tcp.uri()));
        daemon.awaitLine("^ready ");
        String reconnectOptions = "--reconnect-delay 3 --ctrl-loss-tmo 180 --nr-io-queues 1";
        LinuxHost first = lab.connect(tcp, NQN, reconnectOptions);
        String device = first.device(3);
        LinuxHost spare = lab.connect(rdma, NQN, reconnectOptions);
        assertThat(spare.device(3)).isEqualTo(device);
        lab.afterwards("! mountpoint -q mnt || umount -l mnt");
        lab.output("""
                mkfs.ext4 -q -F -b 4096 -E lazy_itable_init=0 -N 2048 %s
                mkdir mnt copies
                mount -o errors=remount-ro %1$s mnt
                mkdir mnt/files
                """.formatted(device));
        GuestProcess writer = lab.start(FILE_WRITER);
        awaitFiles(writer);

        assertThat(writes(lab, spare)).isZero();
        lab.output("ss --kill --tcp dport = " + tcp.port());
        awaitFiles(writer);
        assertThat(writes(lab, spare)).isPositive();

        daemon.signal("KILL");
        assertThat(daemon.await().stderr()).doesNotContain("error: ");
        serve();
        awaitFiles(writer);

        program.ask("stop");
        serving = false;
        serve();
        awaitFiles(writer);

        lab.output("touch stop");
        writer.await().orFail();
        lab.output("""
                umount mnt
                e2fsck -f -n %s
                debugfs -R 'rdump files .' %1$s
                diff -r copies files
                """.formatted(file("ext4.img")));
    }

    @Test
    @Order(2)
    void aFullDiskFailsWritesOnlyUntilThereIsRoom() {
        serve();
        shared.output("""
                cat /dev/zero > small/filler 2> full || grep -q 'No space left' full
                truncate -s -1M small/filler
                sync -f small
                """);
        program.ask("open", file("small.journal"), LONG_KEEP_ALIVE, tcp.uri(NQN) + "?nsid=2");

        program.ask("await-full-disk", 30);
        shared.output("rm small/filler; sync -f small");
        program.ask("await-progress");
        String refused = program.ask("refused-as-full");
        program.ask("await-progress");

        assertThat(program.ask("refused-as-full")).isEqualTo(refused);
        closeAndCompare("small/disk.img");
    }

    @Test
    @Order(3)
    void ourHostSurvivesAnaChangesAndARestartOfNvmet(Lab lab) {
        Nvmet nvmet = lab.nvmet(Journal.DISK_BYTES);
        Nvmet second = lab.nvmet(lab.newEndpoint().over("tcp"), Journal.BLOCK);
        String eachPort = "for port in " + nvmet.portDirectory() + " " + second.portDirectory() + "; do %s; done\n";
        String link = eachPort.formatted("ln -s " + nvmet.subsystemDirectory() + " $port/subsystems/");
        String unlink = eachPort.formatted("rm $port/subsystems/*");
        lab.output(unlink + link);
        program.ask(
                "open",
                file("nvmet.journal"),
                SHORT_KEEP_ALIVE,
                nvmet.uri(),
                second.endpoint().uri(nvmet.nqn()));
        program.ask("await-paths", "OPTIMIZED", "OPTIMIZED");

        setAna(lab, nvmet, "inaccessible");
        program.ask("await-paths", "INACCESSIBLE", "OPTIMIZED");
        program.ask("await-progress");
        setAna(lab, second, "change");
        program.ask("await-paths", "INACCESSIBLE", "INACCESSIBLE");
        setAna(lab, nvmet, "non-optimized");
        program.ask("await-paths", "NON_OPTIMIZED", "INACCESSIBLE");
        program.ask("flushes", false);
        program.ask("await-progress");

        String enable = nvmet.subsystemDirectory() + "/namespaces/1/enable\n";
        lab.output(unlink + "echo 0 > " + enable);
        program.ask("await-paths", "RECONNECTING", "RECONNECTING");
        lab.output("echo 1 > " + enable + link);
        program.ask("await-progress");

        // nvmet cannot show that its cache survived, so a flush must say that it may not have.
        program.ask("flushes", true);
        program.ask("await-lost-cache");
        program.ask("close");
        program.ask("compare", nvmet.backingFile());
    }

    @Test
    @Order(4)
    void ioFailsOverToTcpWhenTheRdmaDeviceIsRemovedAndRdmaReconnectsOnANewOne(Lab lab) {
        serve();
        program.ask("open", file("disk.journal"), LONG_KEEP_ALIVE, pluggable.uri(NQN) + "?nsid=1", tcp.uri(NQN));
        program.ask("await-paths", "OPTIMIZED", "OPTIMIZED");

        // Deleting the interface removes its RDMA device. librdmacm keeps the old device open until it sees a new one,
        // so the new one needs another name.
        GuestProcess removal = shared.start("ip link delete plug0");
        program.process.awaitLine("lost nvme\\+rdma://198.51.100.1.* removed");
        program.ask("await-paths", "RECONNECTING", "OPTIMIZED");
        program.ask("await-progress");

        lab.output(PLUG.formatted("replugged"));
        program.ask("await-paths", "OPTIMIZED", "OPTIMIZED");
        program.ask("await-progress");
        removal.await().orFail();

        // The link stays down, because SoftRoCE's connection manager does not recover from a send that fails.
        lab.output("ip link set plug0 down");
        program.process.awaitLine("replugged reported that port 1 is down");
        program.ask("await-progress");
        closeAndCompare("disk.img");
    }

    /** This runs last, because the second RDMA device stays until the class ends. */
    @Test
    @Order(5)
    void lostPacketsLoseNoData(Lab lab) {
        serve();
        lab.output(Lab.WIRE + " up rxe");
        program.ask("open", file("disk.journal"), LONG_KEEP_ALIVE, rdma.uri(NQN) + "?nsid=1");

        lab.afterwards("for link in host0 fabric0; do tc filter delete dev $link ingress; done");
        lab.output("""
                for link in host0 fabric0; do tc filter add dev $link ingress basic action pass random netrand drop 33; done
                for link in host0 fabric0; do
                  until tc -s filter show dev $link ingress | grep -E 'dropped [0-9]{2}'; do sleep 0.5; done
                done
                """);
        program.ask("await-progress");

        closeAndCompare("disk.img");
    }

    private void serve() {
        if (!serving) {
            program.ask(
                    "serve",
                    file("state"),
                    file("disk.img"),
                    file("small/disk.img"),
                    file("ext4.img"),
                    rdma.uri(),
                    tcp.uri(),
                    pluggable.uri());
            serving = true;
        }
    }

    private String file(String name) {
        return shared.scratch() + "/" + name;
    }

    private void closeAndCompare(String backingFile) {
        program.ask("close");
        assertThat(program.ask("lost-caches")).isEqualTo("0");
        program.ask("compare", file(backingFile));
    }

    private static void setAna(Lab lab, Nvmet port, String state) {
        lab.output("echo " + state + " > " + port.portDirectory() + "/ana_groups/1/ana_state");
    }

    private static void awaitFiles(GuestProcess writer) {
        writer.awaitLine("^synced " + (writer.stdout().lines().count() + 4) + "$");
    }

    private static long writes(Lab lab, LinuxHost path) {
        return Long.parseLong(
                lab.output("awk '{ n += $5 } END { print n }' " + path.sysfsDirectory() + "/nvme*c*n*/stat"));
    }
}
