package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import org.junit.jupiter.api.Test;

/**
 * Shuts ext4 and XFS down under load without flushing their logs, which loses the data that a power cut would. No sync
 * fails and the loop devices stay attached. So the restarted target can detect the loss only from the new mounts.
 */
@LabTest(Fabric.TCP)
class FilesystemShutdownTest {
    private static final String NQN = TargetProgram.NQN;

    /** Mounts both filesystems. Neither may write its log by itself during the test. */
    private static final String MOUNT = """
            mount -t ext4 -o commit=7200 "$(< ext4.loop)" ext4
            mount -t xfs "$(< xfs.loop)" xfs
            """;

    @Test
    void flushedDataSurvivesAndOnlyHostsWithUnflushedWritesGetAFlushError(Lab lab) {
        lab.afterwards("""
                for type in ext4 xfs; do
                  while mountpoint -q $type && ! umount $type; do sleep 0.1; done
                  [[ ! -s $type.loop ]] || losetup -d "$(< $type.loop)"
                done
                """);
        lab.output("""
                modprobe -a loop xfs
                echo 720000 > /proc/sys/fs/xfs/xfssyncd_centisecs
                truncate -s 32M ext4.img
                truncate -s 300M xfs.img
                mkfs.ext4 -q -b 4096 ext4.img
                mkfs.xfs -q xfs.img
                for type in ext4 xfs; do mkdir $type; losetup --find --show $type.img > $type.loop; done
                """ + MOUNT + """
                truncate -s %d ext4/disk.img xfs/disk.img
                sync -f ext4 xfs
                """.formatted(Journal.DISK_BYTES));
        Endpoint tcp = lab.newEndpoint();
        GuestProcess target = lab.start("exec nvmf4j serve ext4/disk.img xfs/disk.img --state-dir state"
                + " --allow-any-host --nqn %s --listen %s".formatted(NQN, tcp.uri()));
        GuestProgram hosts = new GuestProgram(lab, LostCacheProgram.class);
        target.awaitLine("^ready ");
        hosts.ask("load", tcp.uri(NQN) + "?nsid=1", tcp.uri(NQN) + "?nsid=2");

        lab.output("xfs_io -x -c shutdown ext4; xfs_io -x -c shutdown xfs");
        hosts.ask("await-failures");
        target.signal("KILL");
        assertThat(target.await().stderr()).doesNotContain("a sync failed");
        lab.output("for type in ext4 xfs; do until umount $type; do sleep 0.1; done; done\n" + MOUNT);
        String directory = lab.scratch();
        hosts.ask("serve", directory + "/state", directory + "/ext4/disk.img", directory + "/xfs/disk.img", tcp.uri());

        String onEach = "[busy: told, idle: told of a real loss, flushed: not told]";
        assertThat(hosts.ask("verify")).isEqualTo("[" + onEach + ", " + onEach + "]");
    }
}
