package io.nvmf4j.interop.lab;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** Starts this module's own programs, with the tests' JDK and class path, which the guest sees too. */
public final class Programs {
    private Programs() {}

    public static List<String> command(Class<?> main, Object... arguments) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
        for (Object argument : arguments) {
            command.add(argument.toString());
        }
        return command;
    }

    /** Runs a program that must succeed, and returns all that it printed. */
    public static String output(ProcessBuilder program) throws IOException, InterruptedException {
        Path output = Files.createTempFile("nvmf4j-output", null);
        Process process = program.redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            int status = process.waitFor();
            assertThat(status).as(Files.readString(output)).isZero();
            return Files.readString(output);
        } finally {
            process.destroyForcibly();
            Files.delete(output);
        }
    }

    /** Returns a script that lets any user of the guest read the class path, part of which is in a home directory. */
    public static String openClassPath() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .flatMap(entry ->
                        Stream.iterate(Path.of(entry).toAbsolutePath().getParent(), Objects::nonNull, Path::getParent))
                .filter(Files::isDirectory)
                .distinct()
                .map(directory -> Shell.quote(directory.toString()))
                .collect(joining(" ", "find ", " -maxdepth 0 ! -perm -o+rx -exec chmod o+rx {} +"));
    }

    /** Returns the command as a script for the guest, with the JVM flags that the launcher has there. */
    public static String script(Class<?> main, Object... arguments) {
        List<String> words = command(main, arguments).stream().map(Shell::quote).toList();
        return words.getFirst() + " $NVMF4J_JAVA_OPTS " + String.join(" ", words.subList(1, words.size()));
    }
}
