package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Checkout;
import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Shell;
import org.junit.jupiter.api.Test;

/** Linux uses two targets in front of one Ceph image, one over RDMA and one over TCP. All of it runs in the guest. */
@LabTest(Fabric.SOFT_ROCE)
class CephLabTest {
    private static final String NQN = "nqn.2026-12.org.example:ceph";
    private static final String CONF = "CEPH_CONF=$PWD/ceph/ceph.conf ";
    private static final int PIECES = 16;

    @Test
    void linuxMergesTwoTargetsIntoOneDiskAndSurvivesTheLossOfEither(Lab lab) {
        lab.start(Shell.quote(Checkout.root().resolve("scripts/ceph-cluster"))
                        + " ceph sh -c 'rbd create disk --size 1M && echo ready && exec sleep infinity'")
                .awaitLine("^ready");
        Endpoint[] endpoints = {lab.newEndpoint(), lab.newEndpoint().over("tcp")};
        GuestProcess[] targets = {serve(lab, endpoints[0], "1-99"), serve(lab, endpoints[1], "100-199")};
        LinuxHost[] paths = new LinuxHost[2];
        for (int i = 0; i < 2; i++) {
            targets[i].awaitLine("^ready ");
            paths[i] = lab.connect(endpoints[i], NQN, "--keep-alive-tmo 10 --reconnect-delay 1 --nr-io-queues 1");
        }
        int first = Integer.parseInt(lab.output("""
                until grep -qsx optimized %s/nvme*n1/ana_state && echo 0 || { grep -qsx optimized %s/nvme*n1/ana_state && echo 1; }; do
                  sleep 0.2
                done
                """.formatted(paths[0].sysfsDirectory(), paths[1].sysfsDirectory())));
        int second = 1 - first;
        String device = paths[first].device();
        awaitState(lab, paths[second], "inaccessible");
        assertThat(paths[second].device()).isEqualTo(device);
        assertThat(lab.output("nvme discover " + endpoints[1].nvmeOptions()))
                .contains("trsvcid: " + endpoints[0].port(), "trtype:  rdma");

        // Each round writes fresh data over the whole disk and reads it back.
        GuestProcess load = lab.start("""
                until [[ -e stop ]]; do
                  head -c 1M /dev/urandom > written
                  dd if=written of=%s bs=%dk oflag=direct conv=fsync status=none
                  dd if=%1$s bs=256k iflag=direct status=none | cmp - written
                  echo round >> rounds
                done
                """.formatted(device, 1024 / PIECES));
        awaitRound(lab, load);

        targets[first].signal("STOP");
        awaitState(lab, paths[second], "optimized");
        awaitRound(lab, load);
        targets[first].signal("CONT");
        targets[first].awaitLine("no longer owns it");
        awaitState(lab, paths[first], "inaccessible");

        targets[second].signal("KILL");
        awaitState(lab, paths[first], "optimized");
        awaitRound(lab, load);

        lab.output("touch stop");
        load.await().orFail();
        lab.output(CONF + "rbd export disk - | cmp - written");
    }

    private static GuestProcess serve(Lab lab, Endpoint endpoint, String controllerIds) {
        return lab.start(CONF
                + "nvmf4j serve rbd:rbd/disk --allow-any-host --nqn %s --cntlid-range %s --listen %s --state-dir state-%2$s"
                        .formatted(NQN, controllerIds, endpoint.uri()));
    }

    private static void awaitState(Lab lab, LinuxHost path, String state) {
        lab.output("""
                until [[ $(< %s/state) == live ]] && grep -qsx %s %1$s/nvme*n1/ana_state; do sleep 0.3; done
                """.formatted(path.sysfsDirectory(), state));
    }

    private static void awaitRound(Lab lab, GuestProcess load) {
        lab.output(": > rounds; until [[ -s rounds || ! -d /proc/%d ]]; do sleep 0.3; done".formatted(load.pid()));
        assertThat(load.isAlive()).as(load.toString()).isTrue();
    }
}
