package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Nvmet;
import io.nvmf4j.interop.lab.Result;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/** DH-HMAC-CHAP with Linux as the host and as the target, over SoftRoCE and TCP. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class AuthenticationChecks {
    /** The tag of tests that are expected to leave errors in the kernel log. */
    static final String LOGS_KERNEL_ERRORS = "logs-kernel-errors";

    /** Keys from nvme gen-dhchap-key, each named after the hash that transforms it. */
    private static final String PLAIN = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";

    private static final String LONG_PLAIN =
            "DHHC-1:00:dWI5BqHJCs1RSxr0QxB/lT1nLyjVSrjoW6y5/YEsKwIxsG62Sp+N2JD0Oub4ZwhGfmElQBOycHtkR/yMhApTWS/7NQ4=:";
    private static final String BY_256 = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    private static final String BY_384 =
            "DHHC-1:02:mCKxM3lBP8drE0fkGd6RcEhYCCyHYRs+4xKES4Hgb2JPB/UlqDf6YD30/XlTvDJaaskF7Q==:";
    private static final String BY_512 =
            "DHHC-1:03:vmqtgu7C3TXLNrE0SeGRA7ffRwNEEk7Ad7JdNTW8hHMwy+YFiz6DFwEkP/yVFfeDa9NhH+FKv2U7NPXqlXwb3gQTpyU=:";
    private static final String ONE_WAY = "-";
    private static final String NVMET_HOST = "/sys/kernel/config/nvmet/hosts/" + Lab.HOST_NQN;

    /**
     * Each DH group once. Together they cover every hash and key transformation, and both one-way and mutual
     * authentication on each transport.
     */
    private static final List<Setting> ALL = List.of(
            new Setting("tcp", LONG_PLAIN, ONE_WAY, "sha256", "null"),
            new Setting("rdma", BY_256, BY_384, "sha384", "ffdhe2048"),
            new Setting("tcp", BY_384, BY_512, "sha512", "ffdhe3072"),
            new Setting("rdma", BY_512, ONE_WAY, "sha256", "ffdhe4096"),
            new Setting("tcp", PLAIN, BY_256, "sha384", "ffdhe6144"),
            new Setting("rdma", BY_256, PLAIN, "sha512", "ffdhe8192"));

    /**
     * By default only two groups run. The other four take over a minute in the guest, mostly in the kernel's
     * self-tests.
     */
    private static final List<Setting> SETTINGS = Boolean.getBoolean("nvmf4j.allGroups") ? ALL : ALL.subList(0, 2);

    private static final Setting MUTUAL = new Setting("tcp", BY_256, PLAIN, "sha256", "null");

    record Setting(String transport, String key, String controllerKey, String hash, String group) {
        boolean isMutual() {
            return !controllerKey.equals(ONE_WAY);
        }

        /** Returns the key options, which nvme-cli and nvmf4j spell alike. */
        String flags() {
            return "--dhchap-secret " + key + (isMutual() ? " --dhchap-ctrl-secret " + controllerKey : "");
        }
    }

    private final CommandJvm nvmf4j;
    private Endpoint ours;

    AuthenticationChecks(CommandJvm nvmf4j) {
        this.nvmf4j = nvmf4j;
    }

    @BeforeAll
    void chooseAddress(Lab lab) {
        ours = lab.newEndpoint();
    }

    @Test
    void linuxAuthenticatesWithEachHashAndGroup(Lab lab) {
        for (Setting setting : SETTINGS) {
            requireKeys(setting);
            // The connect succeeds only if the I/O queue authenticates too.
            lab.output(
                    connect(setting.transport(), setting.flags()) + "\nnvme disconnect -n " + AuthenticatingTarget.NQN);
        }
        List<String> log = lab.kernelLog().lines();
        assertThat(SETTINGS)
                .allMatch(setting -> log.stream()
                        .anyMatch(line -> line.endsWith("authenticated with hash hmac(%s) dhgroup %s"
                                .formatted(setting.hash(), setting.group()))));
        assertThat(log)
                .filteredOn(line -> line.endsWith("controller authenticated"))
                .hasSize((int) SETTINGS.stream().filter(Setting::isMutual).count());
    }

    @Test
    @Tag(LOGS_KERNEL_ERRORS)
    void linuxIsRefusedWithAWrongKeyOrNone(Lab lab) {
        lab.afterwards("nvme disconnect -n " + AuthenticatingTarget.NQN);
        requireKeys(MUTUAL);
        assertLinuxFails(lab, "rdma", "-S " + BY_384, "its key is wrong");
        assertLinuxFails(lab, "tcp", "", "it needs its key");
        assertLinuxFails(lab, "tcp", "-S " + BY_256 + " -C " + BY_384, "it rejects the target's proof");
        requireKeys(new Setting("tcp", BY_256, ONE_WAY, "sha256", "null"));
        assertLinuxFails(lab, "tcp", MUTUAL.flags(), "give the target a controller key");
        assertThat(nvmf4j.process().stderr()).doesNotContain("DHHC");
    }

    @Test
    @Tag(LOGS_KERNEL_ERRORS)
    void linuxFollowsAKeyRotationUnderLoadAndReconnects(Lab lab) {
        requireKeys(MUTUAL);
        LinuxHost host = lab.connect(ours, AuthenticatingTarget.NQN, MUTUAL.flags());
        String round = """
                head -c 64k /dev/urandom > sent
                dd if=sent of=%s bs=64k oflag=direct status=none
                dd if=%<s bs=64k count=1 iflag=direct status=none | cmp - sent
                """.formatted(host.device());
        var load = lab.start("until [[ -e stop ]]; do\n" + round + "echo verified\ndone");
        load.awaitLine("verified");

        requireKeys(new Setting("rdma", BY_384, BY_512, "sha384", "ffdhe2048"));
        // Linux authenticates again after each write to sysfs. The first time fails, because it still has the old
        // controller key.
        lab.output("echo -n %s > %s/dhchap_secret".formatted(BY_384, host.sysfsDirectory()));
        nvmf4j.process().awaitLine("stays connected, but failed to authenticate again");
        lab.output("echo -n %s > %s/dhchap_ctrl_secret".formatted(BY_512, host.sysfsDirectory()));
        nvmf4j.process().awaitLine("\\) authenticated again");
        lab.output("touch stop");
        load.await().orFail();
        assertThat(lab.kernelLog().lines()).noneMatch(line -> line.matches("(?i).*(reconnect|recovery|I/O error).*"));

        lab.output("nvme reset " + host.controller() + "\n" + round);
        assertThat(lab.kernelLog().lines())
                .noneMatch(line -> line.matches(".*qid [1-9].*failed.*"))
                .filteredOn(line -> line.endsWith("qid 0: controller authenticated"))
                .hasSize(3);
    }

    @Test
    void ourHostAuthenticatesWithEachHashAndGroup(Lab lab) {
        List<Nvmet> targets = List.of(nvmet(lab, "rdma"), nvmet(lab, "tcp"));
        for (Setting setting : SETTINGS) {
            Nvmet nvmet = targets.get(setting.transport().equals("rdma") ? 0 : 1);
            requireKeysOnNvmet(lab, nvmet, setting);
            // The large groups are slow in the guest, so they are tested on an admin queue only.
            if (SETTINGS.indexOf(setting) < 3) {
                String file = lab.scratch() + "/sent";
                lab.output("head -c 64k /dev/urandom > sent");
                nvmf4j.run("copy %s %s %s".formatted(file, nvmet.uri(), setting.flags()) + Nvmet.LONG_KEEP_ALIVE);
                lab.output(
                        "dd if=%s bs=64k count=1 iflag=direct status=none | cmp - sent".formatted(nvmet.backingFile()));
            } else {
                assertThat(info(nvmet, setting.flags()).orFail().stdout()).contains(nvmet.nqn());
            }
        }
    }

    @Test
    @Tag(LOGS_KERNEL_ERRORS)
    void aWrongHostKeyOrControllerKeyFailsAgainstNvmet(Lab lab) {
        Nvmet nvmet = nvmet(lab, "tcp");
        requireKeysOnNvmet(lab, nvmet, MUTUAL);
        assertFails(info(nvmet, "-S " + BY_384), "rejects the secret");
        assertFails(info(nvmet, ""), "has no secret");
        assertFails(info(nvmet, "-S " + BY_256 + " -C " + BY_384), "did not prove");
    }

    private void requireKeys(Setting setting) {
        nvmf4j.run(String.join(
                " ",
                AuthenticatingTarget.COMMAND,
                ours.address() + ":" + ours.port(),
                setting.key(),
                setting.controllerKey(),
                setting.hash(),
                setting.group()));
    }

    private String connect(String transport, String flags) {
        return "nvme connect %s -n %s -k 120 -i 1 %s"
                .formatted(ours.over(transport).nvmeOptions(), AuthenticatingTarget.NQN, flags);
    }

    private void assertLinuxFails(Lab lab, String transport, String flags, String logged) {
        assertThat(lab.run(connect(transport, flags)).status()).isNotZero();
        nvmf4j.process().awaitLine("failed to authenticate: .*" + logged);
    }

    private static Nvmet nvmet(Lab lab, String transport) {
        Nvmet nvmet = lab.nvmet(lab.newEndpoint().over(transport), AuthenticatingTarget.SIZE_BYTES);
        lab.afterwards(removeNvmetHost());
        return nvmet;
    }

    /** nvmet cannot unset a key, so this removes the host entry and creates it again. */
    private static void requireKeysOnNvmet(Lab lab, Nvmet nvmet, Setting setting) {
        lab.output(removeNvmetHost()
                + """
                mkdir %1$s
                cd %1$s
                echo -n %2$s > dhchap_key
                [[ %3$s == - ]] || echo -n %3$s > dhchap_ctrl_key
                echo -n 'hmac(%4$s)' > dhchap_hash
                echo -n %5$s > dhchap_dhgroup
                echo 0 > %6$s/attr_allow_any_host
                ln -s %1$s %6$s/allowed_hosts/
                """.formatted(
                                NVMET_HOST,
                                setting.key(),
                                setting.controllerKey(),
                                setting.hash(),
                                setting.group(),
                                nvmet.subsystemDirectory()));
    }

    private static String removeNvmetHost() {
        return "[[ ! -d %s ]] || { rm -f /sys/kernel/config/nvmet/subsystems/*/allowed_hosts/%s; rmdir %1$s; }\n"
                .formatted(NVMET_HOST, Lab.HOST_NQN);
    }

    private Result info(Nvmet nvmet, String flags) {
        return nvmf4j.attempt("info " + nvmet.uri() + " " + flags + Nvmet.LONG_KEEP_ALIVE);
    }

    private static void assertFails(Result result, String words) {
        assertThat(result.status()).as(result.toString()).isEqualTo(1);
        assertThat(result.stderr()).contains(words);
    }
}
