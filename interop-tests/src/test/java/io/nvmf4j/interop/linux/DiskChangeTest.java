package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Shell;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Two files exchange their NSIDs while Linux writes to both, over RDMA and TCP at once. The files are named a and b.
 * Each is filled with its own letter, and fio writes only that letter to it, so the other letter would be a misplaced
 * write.
 */
@LabTest(Fabric.SOFT_ROCE)
class DiskChangeTest {
    private static final String NQN = "nqn.2026-12.org.example:exchange";

    private Lab lab;
    private Endpoint endpoint;
    private List<LinuxHost> paths;

    @Test
    void noWriteReachesTheOtherDiskAfterAReloadOrARestart(Lab own) {
        lab = own;
        endpoint = lab.newEndpoint();
        lab.output("for name in a b; do head -c 4M /dev/zero | tr '\\0' $name > $name; done");
        configure("a", "b");
        GuestProcess first = serve();
        paths = List.of(
                lab.connect(endpoint, NQN, "--reconnect-delay 1"),
                lab.connect(endpoint.over("tcp"), NQN, "--reconnect-delay 1"));

        underFio("a", "b", () -> {
            configure("b", "a");
            first.signal("HUP");
        });
        assertThat(lab.kernelLog().lines()).noneMatch(line -> line.contains("reconnect"));

        underFio("b", "a", () -> {
            first.signal("KILL");
            first.await();
            configure("a", "b");
            assertThat(serve().stderr()).contains("namespace 1 of " + NQN + " serves another disk than last time");
        });
        paths.forEach(LinuxHost::close);
    }

    /** The change must exchange the two files, and Linux must then find each under its new nsid by itself. */
    private void underFio(String one, String two, Runnable change) {
        List<GuestProcess> loads = List.of(write(awaitDisk(1, one), one), write(awaitDisk(2, two), two));
        change.run();
        awaitDisk(1, two);
        awaitDisk(2, one);
        for (GuestProcess load : loads) {
            assertThat(load.await().stdout()).as("fio's own disk is gone").containsPattern("errors +: total=[1-9]");
        }
        assertThat(lab.output("tr -d a < a | wc -c; tr -d b < b | wc -c").lines())
                .containsExactly("0", "0");
    }

    /** Starts fio, and returns once it is writing. fio continues after errors, until its device is removed. */
    private GuestProcess write(String device, String letter) {
        String writes = "$(awk '{ print $5 }' /sys/block/%s/stat)".formatted(device.replace("/dev/", ""));
        String before = lab.output("echo " + writes);
        GuestProcess load = lab.start("""
                exec 3< %1$s
                fio --name=load --filename=/dev/fd/3 --rw=randwrite --bs=4k --ioengine=libaio --direct=1 --iodepth=4 \\
                  --buffer_pattern='"%2$s"' --time_based --runtime=600 --ignore_error=,5:95 --thread --rate_iops=25 &
                while [[ %1$s -ef /dev/fd/3 ]]; do sleep 0.5; done
                kill $!
                wait
                """.formatted(device, letter));
        lab.output("until ((%s > %s + 10)); do sleep 0.5; done".formatted(writes, before));
        return load;
    }

    /** Waits until both paths have this file under this nsid, and returns its device. */
    private String awaitDisk(int nsid, String file) {
        for (LinuxHost path : paths) {
            lab.output("""
                    shopt -s nullglob
                    while :; do
                      for disk in %s/nvme*n*; do
                        [[ $(cat $disk/nsid $disk/uuid 2> /dev/null | xargs) != '%d %s' ]] || exit 0
                      done
                      sleep 0.5
                    done
                    """.formatted(path.sysfsDirectory(), nsid, uuid(file)));
        }
        String device = paths.getFirst().device(nsid);
        assertThat(lab.output("dd if=%s bs=4k count=1 iflag=direct status=none | head -c 1".formatted(device)))
                .isEqualTo(file);
        return device;
    }

    private void configure(String one, String two) {
        String namespace = "[[subsystem.namespace]]\nnsid = %d\nbackend = '%s'\nuuid = '%s'\n";
        String text = ServeProcess.listeners(List.of(endpoint, endpoint.over("tcp")))
                + "[[subsystem]]\nnqn = '%s'\nallow_any_host = true\n".formatted(NQN)
                + namespace.formatted(1, one, uuid(one))
                + namespace.formatted(2, two, uuid(two));
        lab.output("echo " + Shell.quote(text) + " > nvmf4j.toml");
    }

    private static String uuid(String file) {
        return "5a1e0000-0000-4000-8000-00000000000" + file;
    }

    private GuestProcess serve() {
        GuestProcess target = lab.start("exec nvmf4j serve --config nvmf4j.toml --control control --state-dir state");
        target.awaitLine("^ready ");
        return target;
    }
}
