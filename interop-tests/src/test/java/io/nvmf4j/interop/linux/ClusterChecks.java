package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LinuxHost;

/** Compare, Copy and reservations as nvme-cli and the kernel send them, to a target that serves one file. */
final class ClusterChecks {
    private static final String OTHER_ID = "99999999-2222-4333-8444-555555555555";

    private ClusterChecks() {}

    static void compareAndCopy(Lab lab, String device, String file) {
        String output = lab.output("""
                dd if=/dev/urandom of=%2$s bs=256K count=1 iflag=fullblock oflag=direct status=none
                blocks() { dd if=%1$s bs=4K skip=$1 count=$2 iflag=direct status=none; }
                { blocks 10 40; blocks 3 1; } > sources
                nvme copy %2$s --sdlba=100 --slbs=10,3 --blocks=39,0 --force-unit-access
                blocks 100 41 | cmp - sources
                nvme compare %2$s --start-block=100 --block-count=40 --data-size=167936 --data=sources
                nvme compare %2$s --start-block=100 --block-count=0 --data-size=4096 --data=sources
                nvme compare %2$s --start-block=101 --block-count=0 --data-size=4096 --data=sources 2>&1 || true
                """.formatted(file, device));
        assertThat(output).containsOnlyOnce("Compare Failure");
    }

    /** A second host preempts the first host's reservation. Afterwards the namespace has no reservation. */
    static void oneHostFencesAnother(Lab lab, ServeProcess target, LinuxHost host, String device, String state) {
        // The kernel's own interface, which cluster software uses: register the key 17, and reserve Write Exclusive.
        lab.output("""
                perl -e 'open my $disk, "+<", shift or die $!;
                  ioctl($disk, 0x401870C8, my $key = pack("QQLL", 0, 17, 0, 0)) eq "0 but true" or die "register";
                  ioctl($disk, 0x401070C9, my $type = pack("QLL", 17, 1, 0)) eq "0 but true" or die "reserve"' %s
                """.formatted(device));
        // Linux treats the two hosts as two paths to one disk, so each command goes to a controller device instead.
        String other = connectOtherHost(lab, target);
        String first = host.controller() + " -n 1";
        String second = "/dev/" + other + " -n 1";
        String write = " --data-size=4096 --data=/dev/zero";

        assertThat(lab.run("nvme write " + second + write).toString()).contains("Reservation Conflict");
        lab.output("""
                nvme resv-register %s --nrkey=34 --rrega=0
                nvme resv-acquire %1$s --crkey=34 --prkey=17 --rtype=2 --racqa=2
                nvme write %1$s %s
                grep -q 'registrant %s 0000000000000022 holder' %s/*.reservations
                """.formatted(second, write, OTHER_ID, state));
        assertThat(lab.run("nvme write " + first + write).toString()).contains("Reservation Conflict");
        JsonNode notice = Json.from(lab, "nvme resv-notif-log -o json " + host.controller());
        assertThat(notice.required("rn_log_type").asInt()).isEqualTo(1);

        JsonNode report =
                Json.from(lab, "nvme disconnect -d %s >&2; nvme resv-report --eds -o json %s".formatted(other, device));
        assertThat(report.required("rtype").asInt()).isEqualTo(2);
        assertThat(report.required("ptpls").asInt()).isEqualTo(1);
        assertThat(report.required("regctlext")).singleElement().satisfies(registrant -> {
            assertThat(registrant.required("rkey").asInt()).isEqualTo(34);
            assertThat(registrant.required("rcsts").asInt()).isEqualTo(1);
            assertThat(registrant.required("hostid").asText()).isEqualTo(OTHER_ID.replace("-", ""));
        });
        lab.output("""
                nvme resv-report %s --eds --numd=15 -o binary > /dev/null
                nvme resv-register %1$s --nrkey=17 --rrega=0
                nvme resv-release %1$s --crkey=17 --rrela=1
                nvme write %1$s %s
                """.formatted(device, write));
    }

    /**
     * Returns the controller's name. nvme-cli 2.3 refuses a second connection to one address, so this writes to
     * /dev/nvme-fabrics.
     */
    private static String connectOtherHost(Lab lab, ServeProcess target) {
        String name = lab.output("""
                exec 3<> /dev/nvme-fabrics
                printf %%s,%%s transport=%s,traddr=%s,trsvcid=%d,nqn=%s,keep_alive_tmo=120 \\
                  hostnqn=nqn.2026-12.org.example:other,hostid=%s >&3
                IFS='=,' read -r _ instance _ <&3
                until compgen -G "/sys/class/nvme/nvme$instance/nvme*n*" > /dev/null; do sleep 0.1; done
                echo "nvme$instance"
                """.formatted(
                        lab.fabric().transport(), Lab.ADDRESS, target.endpoint().port(), target.nqn(), OTHER_ID));
        lab.afterwards("[[ ! -d /sys/class/nvme/%s ]] || nvme disconnect -d %1$s".formatted(name));
        return name;
    }
}
