package io.nvmf4j.interop.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Runs a fuzzer under Jazzer, in a JVM of its own with caps on memory and time. */
public final class Fuzz {
    private static final String USAGE = """
            usage: fuzz tcp-target|rdma-target|host SECONDS   fuzzes
                   fuzz tcp-target|rdma-target|host FILE      replays one input with a trace""";

    private static final String NAME_PROPERTY = "nvmf4j.fuzzer";

    /** The reactor parses nothing, and most of the time would go into tracing its turns. */
    private static final String NOT_TRACED = "io.nvmf4j.interop.**:io.nvmf4j.rdma.sim.**:io.nvmf4j.tcp.sim.**"
            + ":io.nvmf4j.rdma.generated.**:io.nvmf4j.core.reactor.**";

    private static final int CHOICE_SHIFT = 6;

    /** They look for injection into things that the product lacks, and hooking them takes seconds. */
    private static final String SANITIZERS = Stream.of(
                    ("BigDecimal ClojureLangHooks Deserialization ExpressionLanguageInjection FilePathTraversal"
                                    + " LdapInjection NamingContextLookup OsCommandInjection ReflectiveCall RegexInjection"
                                    + " RegexRoadblocks ScriptEngineInjection ServerSideRequestForgery SqlInjection"
                                    + " TemplateInjection UnsafeSanitizer XPathInjection XmlParserSsrfGuidance")
                            .split(" "))
            .map(name -> "com.code_intelligence.jazzer.sanitizers." + name)
            .collect(joining(":"));

    private static final Pattern PROGRESS = Pattern.compile("#(\\d+)\\s.* cov: (\\d+) ft: (\\d+) .* rss: (\\d+)Mb.*");

    /** How a run ended. Edges are those of the product's code alone. */
    record Result(int status, long executions, int edges, int features, int residentMegabytes, int classes) {}

    /** What Jazzer calls. Where fuzzers share a JVM, the top bits of an input's first byte choose one. */
    public static final class Entry {
        private static final List<Fuzzer> FUZZERS = Stream.of(
                        System.getProperty(NAME_PROPERTY).split(","))
                .map(Fuzzer::named)
                .toList();

        private Entry() {}

        public static void fuzzerTestOneInput(byte[] input) {
            Fuzzer fuzzer = FUZZERS.get((new Input(input).u8() >> CHOICE_SHIFT) % FUZZERS.size());
            try {
                fuzzer.run(input, null);
            } catch (AssertionError | RuntimeException e) {
                System.err.println("Replay the input with: interop-tests/fuzz " + fuzzer.label() + " FILE");
                throw e;
            }
        }
    }

    private Fuzz() {}

    /** The first argument is the directory for corpora and findings. */
    public static void main(String[] arguments) throws IOException, InterruptedException {
        if (arguments.length != 3
                || Arrays.stream(Fuzzer.values())
                        .noneMatch(known -> known.label().equals(arguments[1]))
                || !(arguments[2].matches("[1-9]\\d{0,8}") || Files.isRegularFile(Path.of(arguments[2])))) {
            System.err.println(USAGE);
            System.exit(2);
        }
        Fuzzer fuzzer = Fuzzer.named(arguments[1]);
        if (!arguments[2].matches("\\d+")) {
            fuzzer.run(Files.readAllBytes(Path.of(arguments[2])), System.out).forEach(System.out::println);
            System.out.println("nothing found");
            return;
        }
        Path directory = Path.of(arguments[0], fuzzer.label());
        List<String> flags = List.of("-max_total_time=" + arguments[2]);
        Result result = run(List.of(fuzzer), directory, List.of(), flags, line -> {
            if (!line.matches(
                    "#\\d+\\s+(NEW|REDUCE).*|INFO: (Instrumented|Loaded|New number|Not using) .*|\".*\" # Uses: \\d+")) {
                System.err.println(line);
            }
        });
        System.out.printf(
                "%s: %d executions, %d edges and %d features in %d classes, %d MB resident, %s%n",
                fuzzer.label(),
                result.executions(),
                result.edges(),
                result.features(),
                result.classes(),
                result.residentMegabytes(),
                result.status() == 0 ? "nothing found" : "FAILED: the input is in " + directory);
        System.exit(result.status() == 0 ? 0 : 1);
    }

    /** Starts from the seeds, and from the corpus that earlier runs left in the directory. */
    static Result run(
            List<Fuzzer> fuzzers, Path directory, List<String> jvmFlags, List<String> flags, Consumer<String> output)
            throws IOException, InterruptedException {
        Path corpus = Files.createDirectories(directory.resolve("corpus"));
        for (Fuzzer fuzzer : fuzzers) {
            int count = 0;
            for (byte[] seed : fuzzer.seeds()) {
                seed[0] |= (byte) (fuzzers.indexOf(fuzzer) << CHOICE_SHIFT);
                Files.write(corpus.resolve(fuzzer.label() + "-seed-" + count++), seed);
            }
        }
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(jvmFlags);
        command.addAll(List.of(
                "-Xms256m",
                "-Xmx256m",
                "-XX:MaxDirectMemorySize=256m",
                "-XX:+UseSerialGC",
                "-XX:-OmitStackTraceInFastThrow",
                "-XX:+EnableDynamicAgentLoading",
                "-XX:ErrorFile=" + directory.resolve("jvm-crash.log"),
                "-Djdk.attach.allowAttachSelf=true",
                "--enable-native-access=ALL-UNNAMED",
                "--sun-misc-unsafe-memory-access=allow",
                "-D" + NAME_PROPERTY + "=" + fuzzers.stream().map(Fuzzer::label).collect(joining(",")),
                "-cp",
                System.getProperty("java.class.path"),
                "com.code_intelligence.jazzer.Jazzer",
                "--target_class=" + Entry.class.getName(),
                "--instrumentation_includes=io.nvmf4j.**",
                "--instrumentation_excludes=" + NOT_TRACED,
                "--custom_hook_includes=io.nvmf4j.**",
                "--custom_hook_excludes=" + NOT_TRACED,
                "--disabled_hooks=" + SANITIZERS,
                "--reproducer_path=" + directory,
                "-artifact_prefix=" + directory + "/",
                "-rss_limit_mb=1024",
                "-timeout=30",
                "-max_len=4096",
                "-keep_seed=1"));
        command.addAll(flags);
        command.add(corpus.toString());
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        Thread stopper = new Thread(process::destroyForcibly);
        Runtime.getRuntime().addShutdownHook(stopper);
        try {
            return follow(process, output);
        } finally {
            process.destroyForcibly();
            Runtime.getRuntime().removeShutdownHook(stopper);
        }
    }

    private static Result follow(Process process, Consumer<String> output) throws IOException, InterruptedException {
        long[] latest = new long[4];
        int classes = 0;
        boolean blind = false;
        try (BufferedReader lines = process.inputReader(UTF_8)) {
            for (String line; (line = lines.readLine()) != null; ) {
                output.accept(line);
                Matcher progress = PROGRESS.matcher(line);
                if (progress.matches()) {
                    Arrays.setAll(latest, i -> Long.parseLong(progress.group(i + 1)));
                }
                classes += line.startsWith("INFO: Instrumented io.nvmf4j.") ? 1 : 0;
                // Jazzer carries on without coverage when a class file is too new for it.
                blind |= line.contains("Failed to instrument");
            }
        }
        int status = process.waitFor();
        return new Result(blind ? 1 : status, latest[0], (int) latest[1], (int) latest[2], (int) latest[3], classes);
    }
}
