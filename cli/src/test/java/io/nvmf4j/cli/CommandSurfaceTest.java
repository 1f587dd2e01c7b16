package io.nvmf4j.cli;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.doctor.DoctorCommand;
import io.nvmf4j.cli.selftest.SelftestCommand;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;

/** The flags, configuration keys, JSON fields and metrics that the command really has. */
class CommandSurfaceTest {
    @TempDir
    Path directory;

    private final Set<String> fields = new TreeSet<>();

    @Test
    void everyFlagIsListed() throws IOException {
        new Listing("flags").mustBe(flags(Main.commandLine()).toList());
    }

    /** A key that resembles none is answered with all the keys of its table. */
    @Test
    void everyConfigurationKeyIsListed() throws IOException {
        List<String> keys = new ArrayList<>();
        for (String table :
                List.of("[target]", "[[listener]]", "[[host]]", "[[subsystem]]", "[[subsystem.namespace]]")) {
            String around = table.contains(".") ? "[[subsystem]]\n" : "";
            Path file = Files.writeString(directory.resolve("keys.toml"), around + table + "\nqqqqqqqq = 1\n");
            Cli check = Cli.of("config", "check", file);
            assertThat(matches("'qqqqqqqq': choose from (.*)", check.out() + check.err()))
                    .singleElement()
                    .satisfies(
                            match -> Stream.of(match.group(1).split(", ")).forEach(key -> keys.add(table + " " + key)));
        }
        new Listing("configuration").mustBe(keys);
    }

    @Test
    void everyMetricIsListed() throws Exception {
        try (Running target = busyTarget()) {
            String metrics = target.scrape();
            List<String> lines = new ArrayList<>();
            for (MatchResult type : matches("(?m)^# TYPE (\\S+) (\\S+)", metrics)) {
                Set<String> labels = new TreeSet<>();
                matches("(?m)^" + type.group(1) + "(?:_count)?\\{(.*)}", metrics).stream()
                        .flatMap(sample -> matches("(\\w+)=\"", sample.group(1)).stream())
                        .forEach(label -> labels.add(label.group(1)));
                lines.add(type.group(1) + " " + type.group(2) + " " + labels);
            }
            new Listing("metrics").mustBe(lines);
        }
    }

    @Test
    void everyJsonFieldIsListed() throws Exception {
        try (Running target = busyTarget()) {
            String uri = target.listener() + "/vol";
            collect("status", target.status());
            collect("reload", target.run("reload", "--json"));
            collect("discover", Cli.of("discover", target.listener(), "--json"));
            collect("info", Cli.of("info", uri, "--json"));
            collect("copy", Cli.of("copy", uri, directory.resolve("copy"), "--json"));
            collect("perf", Cli.of("perf", uri, "--time", "0.05", "--warmup", "0", "--json"));
            collect(
                    "selftest",
                    Cli.of(
                            "selftest",
                            uri,
                            "--overwrite",
                            "--time",
                            "0.01",
                            "-i",
                            "2",
                            "--report",
                            directory,
                            "--json"));
            collect("selftest", testedOverRdma(target.listener()));
            Path warned = Files.writeString(
                    directory.resolve("warned.toml"), LISTENER + subsystem("vol") + namespace(1, "missing"));
            collect("config check", Cli.of("config", "check", warned, "--json"));
            collect("config convert", Cli.of("config", "convert", "src/test/resources/nvmetcli.json", "--json"));
        }
        collect("doctor", examined());
        Stream.of(FailureCause.values()).forEach(cause -> fields.add("doctor /findings/[]/id " + cause.id()));
        collect("serve", served());
        collect("demo", Cli.of("demo", "--time", "0.05", "--json"));
        new Listing("json").mustBe(fields);
        assertThat(fields.stream().flatMap(field -> Stream.of(field.split("[ /]"))))
                .as("a field that the source can print, but no command above did")
                .containsAll(fieldsInTheSource());
    }

    /** It has been reloaded, one host has left, and one has just read. */
    private Running busyTarget() throws Exception {
        Running target = new Running(directory)
                .write(LISTENER, subsystem("vol"), namespace(1, "mem:1M"))
                .start();
        target.run("reload").succeeds();
        for (String host : List.of("gone", "here")) {
            BlockDevice device = target.open(target.listener() + "/vol", host);
            device.read(0, new byte[4096]);
            if (host.equals("gone")) {
                device.close();
            }
        }
        return target;
    }

    /** A machine with a device, and something to find. */
    private Cli examined() throws Exception {
        RdmaSetup setup = new MadeUpMachine(directory).device("mlx5_0", "lo").setup();
        Cli cli = new Cli();
        CommandLine.populateCommand(new DoctorCommand(setup, () -> new LockedMemory(0)), "--json")
                .run(cli.console());
        return cli;
    }

    /** The connect fails, since the target listens only on TCP, so the report has the device that is on the route. */
    private Cli testedOverRdma(String listener) throws Exception {
        RdmaSetup setup = new MadeUpMachine(directory).device("mlx5_0", "lo").setup();
        String[] args = {
            listener.replace("tcp", "rdma"), "--overwrite", "--connect-timeout=1", "--report=" + directory, "--json"
        };
        Cli cli = new Cli();
        CommandLine.populateCommand(new SelftestCommand("0", setup, LockedMemory::ofProcess), args)
                .run(cli.console());
        return cli;
    }

    private Cli served() throws Exception {
        Cli server = new Cli();
        server.environment.put("RUNTIME_DIRECTORY", directory.toString());
        server.environment.put("XDG_STATE_HOME", directory.toString());
        CompletableFuture<Cli> serving =
                Futures.background(() -> server.run("serve", "mem:1M", "--listen", "nvme+tcp://127.0.0.1:0", "--json"));
        server.firstLine.get();
        server.stop.request();
        return serving.get();
    }

    private void collect(String command, Cli run) {
        run.pointers().stream()
                // What varies with the moment or with the data: recent latencies, and maps by name.
                .filter(pointer -> !pointer.matches("/\\w+/\\d+/(latency_us|departures)/.*"))
                .forEach(pointer -> fields.add(command + " " + pointer.replaceAll("/\\d+(?=/|$)", "/[]")));
    }

    /** The members of every JSON document that is declared in this module or the daemon's. */
    private static Set<String> fieldsInTheSource() throws IOException, ClassNotFoundException {
        Set<String> names = new TreeSet<>();
        for (Path root : List.of(Path.of("src/main/java"), Path.of("../daemon/src/main/java"))) {
            try (Stream<Path> files = Files.walk(root)) {
                for (Path file : files.filter(Files::isRegularFile).toList()) {
                    if (Files.readString(file).contains("implements Json.Document")) {
                        String name = root.relativize(file)
                                .toString()
                                .replace(".java", "")
                                .replace('/', '.');
                        Stream.of(Class.forName(name).getNestMembers())
                                .filter(Json.Document.class::isAssignableFrom)
                                .forEach(document -> addMembers(document, names));
                    }
                }
            }
        }
        assertThat(names).contains("health", "max_qp", "listed_by");
        return names;
    }

    private static void addMembers(Type type, Set<String> names) {
        if (type instanceof ParameterizedType generic) {
            addMembers(generic.getActualTypeArguments()[0], names);
        } else if (type instanceof Class<?> record && record.isRecord()) {
            for (RecordComponent component : record.getRecordComponents()) {
                if (component.getAnnotations().length == 0) {
                    names.add(Json.memberName(component));
                }
                addMembers(component.getGenericType(), names);
            }
        }
    }

    private static Stream<String> flags(CommandLine command) {
        CommandSpec spec = command.getCommandSpec();
        Stream<String> own = Stream.concat(
                spec.positionalParameters().stream().map(parameter -> parameter.paramLabel()),
                spec.options().stream()
                        .flatMap(option -> Stream.of(option.names())
                                .map(name -> option.arity().max() == 0 ? name : name + "=")));
        return Stream.concat(
                own.map(flag -> spec.qualifiedName() + " " + flag),
                command.getSubcommands().values().stream().flatMap(CommandSurfaceTest::flags));
    }

    private static List<MatchResult> matches(String regex, String text) {
        return Pattern.compile(regex).matcher(text).results().toList();
    }
}
