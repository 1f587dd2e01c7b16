package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.interop.lab.Lab;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Checks that many tests make with Linux's own tools. */
final class LinuxChecks {
    /** The host driver reports these as warnings or less, though each means that a target misbehaved. */
    private static final String ERROR_PATTERN =
            "(?i).*nvme.*(error|fail|timeout|reconnect|invalid|bad |mismatch|duplicate|bogus|not allowed).*";

    private LinuxChecks() {}

    /** Has fio write the device's first bytes in pieces of 4 KiB to 1 MiB, half from each processor, and read them back. */
    static void writeAndVerify(Lab lab, String device, long sizeBytes) {
        // The host has a queue for each processor, so pinning the jobs is what makes them use both. The fixed sizes
        // make sure of both ends of the range, and the seed makes each run's data differ from what is there already.
        JsonNode jobs = Json.from(lab, """
                        fio --output-format=json --filename=%s --ioengine=libaio --direct=1 --iodepth=32 --thread \\
                          --rw=randwrite --verify=crc32c --verify_fatal=1 --randrepeat=0 --size=%d \\
                          --name=small --cpus_allowed=0 --bssplit=4k/50:8k/15:12k/15:64k/15:132k/5 \\
                          --name=large --cpus_allowed=1 --bssplit=4k/30:128k/20:516k/20:1m/30 --offset=%2$d
                        """.formatted(device, sizeBytes / 2)).required("jobs");
        assertThat(jobs).hasSize(2).allSatisfy(job -> {
            long writtenBytes = job.requiredAt("/write/io_bytes").asLong();
            assertThat(job.required("error").asInt()).isZero();
            assertThat(writtenBytes).isGreaterThan(sizeBytes / 4);
            assertThat(job.requiredAt("/read/io_bytes").asLong()).isEqualTo(writtenBytes);
        });
    }

    /** Reads both past the page cache, which knows nothing of what the other side wrote. */
    static void assertSameBytes(Lab lab, String one, String other) {
        lab.output("""
                dd if=%s of=one.copy iflag=direct bs=1M status=none
                dd if=%s of=other.copy iflag=direct bs=1M status=none
                [[ -s one.copy ]]
                cmp one.copy other.copy
                """.formatted(one, other));
    }

    static void assertNoKernelErrors(Lab lab) {
        List<String> errors = lab.kernelLog().errors();
        List<String> lines = lab.kernelLog().lines();
        assertThat(withoutCancelledKeepAlives(lines))
                .noneMatch(line -> errors.contains(line) || line.matches(ERROR_PATTERN) || line.startsWith("WARNING:"));
    }

    /** Linux cancels a Keep Alive that is due while it removes the controller, and logs that as an error. */
    private static List<String> withoutCancelledKeepAlives(List<String> lines) {
        List<String> kept = new ArrayList<>();
        Set<String> leaving = new HashSet<>();
        for (String line : lines) {
            String controller = line.split(":", 2)[0];
            if (line.contains(": Removing ctrl")) {
                leaving.add(controller);
            } else if (line.contains(": new ctrl")) {
                leaving.remove(controller);
            }
            if (!leaving.contains(controller) || !line.endsWith("failed nvme_keep_alive_end_io error=4")) {
                kept.add(line);
            }
        }
        return kept;
    }
}
