package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Main;
import io.nvmf4j.cli.Running;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Files that are very large, very deep or very wrong. */
class ConfigLimitsTest {
    private static final int HOSTS = 50_000;

    @TempDir
    Path directory;

    private Cli check(String text) throws IOException {
        return Cli.of("config", "check", Files.writeString(directory.resolve("file"), text));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            a = | [ | 1 | ] | ``
            a = | [ | `` | `` | ``
            a = | {a= | 1 | } | ``
            `` | a. | a = 1 | `` | ``
            [ | a. | a | `` | ]
            {"ports": | [ | 1 | ] | }
            {"ports": | {"a": | 1 | } | }
            """)
    void deepNestingIsRefusedWithItsLine(String start, String open, String middle, String close, String end)
            throws IOException {
        for (int depth : new int[] {20, 10_000}) {
            check("\n" + start + open.repeat(depth) + middle + close.repeat(depth) + end)
                    .fails(2, ":2: error: tables and lists are nested over 16 deep");
        }
    }

    @Test
    void aFileOverTheLimitIsRefused() throws IOException {
        Cli.of("config", "check", Running.resize(directory.resolve("disk.img"), (16 << 20) + 1))
                .fails(2, "over 16 MiB");
    }

    @Test
    void longRunsOfCommentsAndBlankLinesAreRead() throws IOException {
        String filler = "# a host that has left\n".repeat(5000) + "\n".repeat(5000);
        check(filler + LISTENER + filler + subsystem("vol", "allow_hosts = [", filler, "'a',", filler, "]") + filler)
                .succeeds();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            [[listener]]; address = '''VALUE'''
            [[listener]]; address = '''nvme+tcp://VALUE'''
            [[listener]]; address = 'nvme+tcp://[::1]'; subsystems = ['''VALUE''']
            [[listener]]; address = 'nvme+tcp://[::1]'; ana = { 1 = '''VALUE''' }
            [target]; metrics = '''VALUE'''
            [target]; reactors = '''VALUE'''
            [[subsystem]]; nqn = 'a'; serial = '''VALUE'''
            [[subsystem]]; nqn = 'a'; namespace = [{ nsid = 1, backend = 'a', size = '''VALUE.1''' }]
            [[host]]; nqn = 'a'; key = '''VALUE'''
            VALUE = 1
            a = VALUE
            a = 1 VALUE
            { "subsystems": [ { "attr": { "qid_max": "VALUE" } } ] }
            { "VALUE": 1, "VALUE": 2 }
            { "a": xVALUE }
            """)
    void anErrorQuotesAtMostALineOfAValue(String template) throws IOException {
        for (String value : List.of("7".repeat(1000), "x".repeat(100_000), "x ".repeat(1000), "first\nsecond")) {
            Cli check = check(template.replace("; ", "\n").replace("VALUE", value));
            assertThat(check.fails(2, "error").err()).doesNotContain("second");
            assertThat(check.err().replace(directory.toString(), "").lines())
                    .allSatisfy(line -> assertThat(line).hasSizeLessThan(400));
        }
    }

    @Test
    void aValueOverTheLimitIsRefused() throws IOException {
        check(LISTENER + subsystem("vol") + namespace(1, "x".repeat(4097)))
                .fails(2, ":8: error: backend: 'xxx", "over the limit of 4096 characters");
    }

    @Test
    void pastAThousandErrorsTheRestAreCounted() throws IOException {
        Cli check = check(LISTENER + lines(1500, i -> "key" + i + " = 1")).fails(2, "it has 500 more errors");
        assertThat(check.err().lines()).hasSize(1001);
    }

    @Test
    void fiftyThousandHostsAreServedAndReloadedInASmallHeapAndAFileThatCannotFitIsRefused() throws Exception {
        Path file = Files.writeString(directory.resolve("file"), allowing(0));
        Path socket = directory.resolve("control");
        Path log = directory.resolve("log");
        ProcessBuilder builder = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "@src/main/jvm.options",
                "-Xmx128m",
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                Main.class.getName(),
                "serve",
                "--config=" + file,
                "--control=" + socket,
                "--state-dir=" + directory);
        builder.environment().remove("NOTIFY_SOCKET");
        Process process = builder.redirectError(log.toFile()).start();
        try {
            String ready = process.inputReader().readLine();
            assertThat(ready).as(Files.readString(log)).startsWith("ready ");
            String uri = ready.substring("ready ".length());
            Cli.of("info", uri, "-q", host(HOSTS - 1)).succeeds();
            Cli.of("info", uri, "-q", host(HOSTS)).fails(1, "allow");

            Files.writeString(file, allowing(1));
            assertThat(Cli.of("reload", "--control", socket).succeeds().out()).contains("2 changes");
            Cli.of("info", uri, "-q", host(0)).fails(1, "allow");

            for (String huge :
                    List.of("a = [" + "1,".repeat(500_000) + "]", "{\"a\": [" + "{},".repeat(500_000) + "]}")) {
                Files.writeString(file, huge);
                Cli.of("reload", "--control", socket).fails(2, "of heap", "-Xmx", "nothing was changed");
            }
            Cli.of("info", uri, "-q", host(HOSTS)).succeeds();
        } finally {
            process.destroyForcibly().waitFor();
        }
    }

    private static String allowing(int first) {
        return LISTENER
                + subsystem("vol", "allow_hosts = [", lines(HOSTS, i -> "  '" + host(first + i) + "',"), "]")
                + namespace(1, "mem:1M");
    }

    private static String host(int number) {
        return "nqn.2014-08.org.nvmexpress:uuid:" + new UUID(0, number);
    }

    private static String lines(int count, IntFunction<String> line) {
        return IntStream.range(0, count).mapToObj(line).collect(Collectors.joining("\n"));
    }
}
