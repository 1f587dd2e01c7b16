package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigDiff;
import io.nvmf4j.daemon.config.ConfigFile;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Reading our TOML and nvmetcli's JSON. */
class ConfigTest {
    @TempDir
    Path directory;

    private static String json() throws IOException {
        return resource("/nvmetcli.json");
    }

    /** Written by {@code nvmetcli save}, at commit 7a94d92 (after 0.8), from Linux 6.12. Only the key is replaced. */
    private static String saved() throws IOException {
        return resource("/nvmetcli-saved.json");
    }

    private static String resource(String name) throws IOException {
        try (InputStream in = ConfigTest.class.getResourceAsStream(name)) {
            return new String(in.readAllBytes(), UTF_8);
        }
    }

    private Cli run(String command, String text) throws IOException {
        return Cli.of("config", command, Files.writeString(directory.resolve("file"), text));
    }

    private Config read(String text) throws IOException {
        ConfigFile file = ConfigFile.read(Files.writeString(directory.resolve("file"), text));
        assertThat(file.config()).as(file.problems().all().toString()).isPresent();
        return file.config().orElseThrow();
    }

    private void assertSame(String one, String other) throws IOException {
        assertThat(ConfigDiff.between(read(one), read(other))).isEmpty();
        assertThat(read(one).settings()).isEqualTo(read(other).settings());
    }

    @Test
    void everyMistakeIsReportedWithItsLineAndASuggestion() throws IOException {
        Cli check = run("check", """
                [[listener]]
                address = "nvme+tcp://0.0.0.0"
                subsystems = ["volume", "volmue"]
                ana = { 1 = "optimised" }

                [[subsystem]]
                nqn = "volume"
                alow_hosts = ["a"]

                [[subsystem.namespace]]
                nsid = 0
                backend = "mem:1000"

                [[subsystem.namespace]]
                block_size = 8192
                """).fails(2, "error");
        assertThat(check.err().lines().map(line -> line.replaceFirst(".*/file:", "")))
                .satisfiesExactly(
                        line -> assertThat(line).startsWith("3: error").endsWith("did you mean 'volume'?"),
                        line -> assertThat(line).startsWith("4: error").endsWith("did you mean 'optimized'?"),
                        line -> assertThat(line).startsWith("6: error").contains("say who may use it"),
                        line -> assertThat(line).startsWith("8: error").endsWith("did you mean 'allow_hosts'?"),
                        line -> assertThat(line).startsWith("11: error").contains("from 1 to 1024"),
                        line -> assertThat(line).startsWith("12: error").contains("whole blocks"),
                        line -> assertThat(line).startsWith("14: error").contains("needs nsid"),
                        line -> assertThat(line).startsWith("14: error").contains("needs backend"),
                        line -> assertThat(line).startsWith("15: error").contains("choose 512"));
    }

    @Test
    void twoNamespacesWithOneUuidAreRefusedNamingBoth() throws IOException {
        String uuid = "uuid = '7b0c1a52-90de-4c3f-8a11-5e6f7a8b9c0d'";
        run("check", LISTENER + subsystem("a") + namespace(1, "x", uuid) + subsystem("b") + namespace(2, "y", uuid))
                .fails(2, "namespace 1 of a (line 9) and namespace 2 of b have the same UUID");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            size = 10G | straight quotes
            create = true | needs a size
            [[host]]; nqn = 'h'; key = 'DHHC-1:00:c2VjcmV0c2VjcmV0:' | :11: error: key
            [[host]]; nqn = 'h'; key = DHHC-1:00:c2VjcmV0c2VjcmV0: | :11: error
            [[host]]; nqn = 'h'; hash = 'sha512' | add key or key_file
            [[listener]]; address = 'NVME+TCP://127.0.0.1:0' | also on line 2
            [[listener]]; address = 'nvme+tcp://[::1]'; referrals = ['nvme+tcp://peer'] | IP address
            [[subsystem.namespace]]; nsid = 2; backend = 'rbd:a/b'; ana_group = 1 | both in group 1
            ana_group = 3; [[subsystem.namespace]]; nsid = 2; backend = 'rbd:a/b' | both in group 3
            [target]; metrics = 9420 | HOST:PORT
            [target]; max_transfer = '3M' | power of two
            NSID = 2 | also set on line
            ceph_user = 'admin' | is for a backend rbd:POOL/IMAGE
            [[subsystem.namespace]]; nsid = 2; backend = 'rbd:image' | write POOL/IMAGE
            [[subsystem.namespace]]; nsid = 2; backend = 'rbd:a/b'; reservations = true | would not hold
            [[subsystem.namespace]]; nsid = 2; backend = 'rbd:a/b'; create = true; size = '1G' | rbd create
            [[subsystem.namespace]]; nsid = 200; backend = 'rbd:a/b' | needs an ana_group
            """)
    void aMistakeNamesItsCauseAndNoKey(String lines, String cause) throws IOException {
        String text = LISTENER + subsystem("vol") + namespace(1, "disk", lines.split("; ", -1));
        assertThat(run("check", text).fails(2, cause).err()).doesNotContain("c2VjcmV0", "AAAA");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            key = "DHHC-1:00:"SECRET:
            key = SECRET
            "DHHC-1:00:SECRET:" = true
            { "hosts": [ { "dhchap": { "key": xSECRET } } ] }
            { "hosts": [ { "dhchap": { "DHHC-1:00:SECRET:": "" } } ] }
            """)
    void aKeyThatIsMisquotedOrMisplacedIsNotShown(String text) throws IOException {
        Cli check = run("check", text.replace("SECRET", "86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4"));
        assertThat(check.fails(2, ":1: ", "(hidden)").err()).doesNotContainIgnoringCase("FBoXlbk");
    }

    @Test
    void aHostThatMayHaveLostItsKeyIsAWarning() throws IOException {
        String toml = LISTENER + "[[host]]\nnqn = 'h'\n" + subsystem("vol", "allow_hosts = ['h']");
        assertThat(run("check", toml).succeeds().err()).contains(":4: warning: this host has no key");
        assertThat(run("check", json().replace("\"db2\" ]", "\"db2\", \"db3\" ]"))
                        .succeeds()
                        .err())
                .contains(":30: warning: host 'db3' has no DH-HMAC-CHAP key")
                .doesNotContain("'db2'");
    }

    @Test
    void anEngineThatNothingWouldUseIsAWarning() throws IOException {
        String toml = LISTENER + subsystem("vol") + namespace(1, "mem:1M", "engine = 'libaio'");
        assertThat(run("check", toml).succeeds().err()).contains(":9: warning: engine is for files");
    }

    @Test
    void filesAsPeopleSaveThemGiveTheSameResult() throws IOException {
        String toml = LISTENER + subsystem("vol", "allow_any_host = true") + namespace(1, "mem:1M", "engine = 'file'");
        for (String text : List.of(toml, json())) {
            assertSame(text, "\uFEFF" + text.replace("\n", "\r\n"));
            assertSame(text, text.replace("nsid", "NSID").replace("tcp", "TCP").replace("any_host", "Any-Host"));
            assertSame(text, text.replaceAll("(nsid\"? ?[=:] )(\\d)", "$1\"$2\""));
        }
        assertSame(
                toml,
                toml.replace("true", "'Yes'").replace("mem:1M", "MEM:1024KiB").replace("'file'", "'File'"));
        assertSame(json(), json().replaceAll("\"([1-9]\\d*|0)\"", "$1"));
        Cli.of("config", "check", Files.writeString(directory.resolve("wide"), toml, UTF_16))
                .fails(2, "as UTF-8");
    }

    @Test
    void anApostropheMayBeEscapedBetweenDoubleQuotes() throws IOException {
        Config config =
                read("# \uD83D\uDCBE\n" + LISTENER + subsystem("vol", "model = \"Bob\\'s \\\\'\"", "serial = 'a\\'"));
        assertThat(config.subsystems().getFirst().model()).contains("Bob's \\'");
        assertThat(config.subsystems().getFirst().serial()).contains("a\\");
    }

    @Test
    void convertingKeepsEverythingAndSaysWhatItCannot() throws IOException {
        Cli convert = run("convert", json()).succeeds();
        assertSame(json(), convert.out());
        assertThat(convert.err())
                .contains(
                        ":3: warning: host 'db1' has no DH-HMAC-CHAP key",
                        ":15: warning: this port of type loop is left out",
                        ":21: warning: version '1.3' is not honoured",
                        "no setting 'colour'",
                        ":26: warning: this namespace is off")
                .doesNotContain("AAAA");
        assertThat(convert.out())
                .contains("ana = { 1 = \"non-optimized\", 2 = \"inaccessible\" }", "group = \"ffdhe2048\"")
                .contains("referrals = [\"nvme+tcp://[::1]:8009\"]", "reservations = false")
                .contains("in_capsule_data_size = 16384");
    }

    @Test
    void whatNvmetcliSavedIsUnderstoodWhole() throws IOException {
        Cli convert = run("convert", saved()).succeeds();
        assertSame(saved(), convert.out());
        assertThat(convert.err())
                .doesNotContain("has no setting", "discovery", "passthr", "DH-HMAC-CHAP")
                .contains(":35: warning: inline_data_size '16384' is not honoured: hosts put up to 4096 bytes");
        assertThat(convert.out())
                .contains("nvme+rdma://192.0.2.1:4420", "nvme+tcp://192.0.2.1:4420", "/scratch/d.img", "DHHC-1:01:")
                .contains("768888a2-2069-4b32-a35b-c5941e53b8b5");
    }

    @Test
    void aSavedPassthroughPathIsAnErrorAndAnotherDiscoveryNameAWarning() throws IOException {
        run("check", saved().replace("\"path\": \"\"", "\"path\": \"/dev/nvme0\""))
                .fails(2, ":142: error: there is no passthrough");
        String renamed = saved().replace("2014-08.org.nvmexpress.discovery", "2026-12.org.example:discovery");
        assertThat(run("convert", renamed).succeeds().err())
                .contains(":3: warning: nqn 'nqn.2026-12.org.example:discovery' is not honoured");
    }

    @Test
    void aConvertedFileNamesTheSameStorageWhereverItIsPut() throws IOException {
        Path moved = Files.createDirectory(directory.resolve("elsewhere")).resolve("nvmf4j.toml");
        Files.writeString(moved, run("convert", json()).succeeds().out());
        assertThat(ConfigFile.read(moved).config().orElseThrow().namespaces())
                .map(volume -> Path.of(volume.storage().backend()))
                .containsExactly(directory.resolve("one.img"), directory.resolve("five.img"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            "not specified" | "required" | :9: error: nvmf4j has no TLS
            "tsas": "none" | "tsas": "tls1.3" | :9: error: nvmf4j has no TLS
            "ctrl_key": "" | "ctrl_key": "DHHC-1:00:c2VjcmV0:" | :3: error: controller_key
            "colour" | "tls_key" | about security
            "passthru": { "enable": 0 | "passthru": { "enable": 1 | :22: error: there is no passthrough
            "allowed_hosts": [], | "allowed_hosts": ["db1"], | choose one
            "ports": [ | "ports": [[ | mend the JSON
            """)
    void whatCannotBeHonouredSafelyIsAnError(String from, String to, String message) throws IOException {
        assertThat(run("convert", json().replace(from, to)).fails(2, message).out())
                .isEmpty();
    }

    @Test
    void nvmetclisFileIsServedWithItsIdentifiers() throws Exception {
        Running.resize(directory.resolve("one.img"), 1 << 20);
        Running.resize(directory.resolve("five.img"), 1 << 20);
        try (Running target = new Running(directory).write(json()).start()) {
            String listener = target.listener();
            Cli info = target.run("info", listener + "/open", "--json").succeeds();
            assertThat(info.json())
                    .containsEntry("/sn", "0123456789ab")
                    .containsEntry("/mn", "Linux")
                    .containsEntry("/fr", "6.12.0")
                    .containsEntry("/cntlid", "100")
                    .containsEntry("/namespaces/0/uuid", "7b0c1a52-90de-4c3f-8a11-5e6f7a8b9c0d")
                    .containsEntry("/namespaces/0/nguid", "null")
                    .containsEntry("/namespaces/1/uuid", "null")
                    .containsEntry("/namespaces/1/ana_state", "inaccessible")
                    .doesNotContainKey("/namespaces/2/nsid");
            assertThat(info.json().get("/namespaces/1/nguid")).startsWith("01020304");
            target.run("info", listener + "/shut").fails(1, "allow");
            target.run("info", listener + "/listed", "-q", "db1").fails(1, "no subsystem");
            target.run("serve", "--config", target.file, "--read-only").fails(2, "--read-only does not go with");
        }
    }

    @Test
    void theExamplesInTheManualAreValid() throws IOException {
        Files.writeString(directory.resolve("db1.key"), "DHHC-1:00:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACtVQoZ:");
        for (String page : List.of("configuration.md", "guide-target.md")) {
            Matcher example =
                    Pattern.compile("(?s)```toml\n(.*?)```").matcher(Files.readString(Path.of("../docs", page)));
            assertThat(example.find()).isTrue();
            assertThat(read(example.group(1)).namespaces()).isNotEmpty();
        }
    }
}
