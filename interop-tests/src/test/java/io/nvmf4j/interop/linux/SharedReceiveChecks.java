package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LinuxHost;
import java.util.List;

/** Checks of a target's shared receive queues on SoftRoCE, by what the kernel says. */
final class SharedReceiveChecks {
    private static final int RESETS = 8;

    private SharedReceiveChecks() {}

    /** Returns the numbers of the guest's shared receive queues that a queue pair is attached to. */
    static List<String> inUse(Lab lab) {
        return lab.output("rdma resource show srq | awk '/ lqpn / { print $4 }'")
                .lines()
                .toList();
    }

    /** The first controller pays for what is shared, and the other two differ only in their number of I/O queues. */
    static void aFurtherQueuePinsAtMost64KiB(Lab lab, ServeProcess target) {
        lab.connect(target.endpoint(), target.nqn());
        long first = pinnedKiB(lab, target);
        lab.connectAgain(target.endpoint(), target.nqn(), "nr_io_queues=1");
        long second = pinnedKiB(lab, target);
        LinuxHost many = lab.connectAgain(target.endpoint(), target.nqn(), "nr_write_queues=2", "nr_poll_queues=2");
        long third = pinnedKiB(lab, target);

        assertThat(lab.output("cat %s/{queue_count,sqsize}".formatted(many.sysfsDirectory())))
                .isEqualTo("7\n127");
        assertThat(((third - second) - (second - first)) / 5.0)
                .as("KiB for each of five queues; VmPin was %d, %d and %d KiB", first, second, third)
                .isPositive()
                .isLessThanOrEqualTo(64);
    }

    /** Two controllers are reset in turn, so that one always keeps the same shared receive queues alive. */
    static void theyOutliveResetsUnderLoad(Lab lab, ServeProcess target) {
        // The queues of an earlier test's host are released in the background.
        lab.output("while [[ $(rdma resource show srq) ]]; do sleep 0.1; done");
        LinuxHost one = lab.connect(target.endpoint(), target.nqn());
        LinuxHost other = lab.connectAgain(target.endpoint(), target.nqn());
        assertThat(other.device()).isEqualTo(one.device());
        List<String> before = inUse(lab);
        GuestProcess load = lab.start("""
                until [[ -e stop ]]; do
                  fio --name=load --filename=%s --ioengine=libaio --direct=1 --iodepth=64 --size=1M --loops=2 \\
                    --rw=randwrite --bssplit=4k/80:16k/20 --verify=crc32c --verify_fatal=1 --randrepeat=0 --thread
                done
                """.formatted(one.device()));

        lab.output("""
                for ((n = 0; n < %d; n += 2)); do
                  for controller in %s %s; do
                    until cat /sys/class/nvme/*/nvme*c*n*/inflight | grep -E '[0-9]{2}'; do :; done
                    echo 1 > $controller/reset_controller
                  done
                done
                touch stop
                """.formatted(RESETS, one.sysfsDirectory(), other.sysfsDirectory()));

        load.await().orFail();
        assertThat(inUse(lab)).isNotEmpty().isEqualTo(before);
    }

    private static long pinnedKiB(Lab lab, ServeProcess target) {
        return Long.parseLong(lab.output("awk '/^VmPin/ { print $2 }' /proc/%d/status"
                .formatted(target.process().pid())));
    }
}
