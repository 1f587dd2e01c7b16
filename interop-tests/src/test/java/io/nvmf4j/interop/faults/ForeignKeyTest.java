package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.Result;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Test;

/**
 * On iWARP, each RDMA Read of the target tells its peer a key and an address that the peer may write to. They must be
 * of no use on any other connection.
 */
@LabTest(Fabric.SOFT_IWARP)
class ForeignKeyTest {
    /**
     * An RDMA Read Request in hex (RFC 5040): its length and control bytes, queue 1, the sequence number and offset,
     * and then the sink's key and address.
     */
    private static final Pattern READ_REQUEST =
            Pattern.compile("002e41410{8}00000001.{8}0{8}(?<key>.{8})(?<address>.{16})");

    @Test
    void aWriteWithAnotherQueuesKeyFailsAndChangesNothing(Lab lab) {
        Endpoint endpoint = lab.newEndpoint();
        lab.afterwards("while mountpoint -q small && ! umount small; do sleep 0.1; done");
        lab.output("""
                modprobe loop
                mkfs.ext4 -q -b 4096 small.img 12M
                mkdir small
                mount -o loop small.img small
                truncate -s 1M small/disk.img
                """);
        GuestProgram program = new GuestProgram(lab, ForeignKeyProgram.class);
        program.ask("serve", lab.scratch() + "/state", lab.scratch() + "/small/disk.img", endpoint.uri());
        assertThat(program.ask("connect", endpoint.address(), endpoint.port())).isEqualTo("answered");
        String device = lab.connect(endpoint, TargetProgram.NQN).device();
        GuestProcess capture =
                lab.start("exec tcpdump -i lo -Z root --immediate-mode -U -s 256 -w capture src port %d 2>&1"
                        .formatted(endpoint.port()));
        capture.awaitLine("listening on");

        // While the filesystem is frozen, Linux's data waits in the memory that the target fetched it to.
        lab.afterwards("fsfreeze --unfreeze small || true");
        lab.output("fsfreeze --freeze small");
        GuestProcess write = lab.start(
                "head -c 64K /dev/urandom > data; dd if=data of=%s oflag=direct bs=64K status=none".formatted(device));
        lab.output("until grep -qs percpu_rwsem_wait /proc/%d/task/*/wchan; do sleep 0.1; done"
                .formatted(program.process.pid()));
        Matcher request = READ_REQUEST.matcher(
                lab.output("until od -An -v -tx1 capture | tr -d ' \\n' | grep -P '%s'; do sleep 0.1; done"
                        .formatted(READ_REQUEST.pattern())));
        assertThat(request.find()).isTrue();
        String outcome = program.ask("write-with", request.group("key"), request.group("address"));
        lab.output("fsfreeze --unfreeze small");
        write.await().orFail();
        Result readBack = lab.run("dd if=%s iflag=direct bs=64K count=1 status=none | cmp - data".formatted(device));

        SoftAssertions.assertSoftly(softly -> {
            softly.assertThat(outcome).isEqualTo("before Connect: disconnected, after Connect: disconnected");
            softly.assertThat(readBack.status()).as(readBack.toString()).isZero();
            softly.assertThat(lab.kernelLog().lines()).noneMatch(line -> line.contains("error recovery"));
        });
        program.process.awaitLine("siw0 reported that the peer used a wrong key or address");
    }
}
