package io.nvmf4j.interop.stress;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/**
 * Runs the races under jcstress. Its annotation processor runs here and not in the build, because what it generates would
 * not pass the build's lint.
 */
public final class Stress {
    private Stress() {}

    /** The arguments are the checkout, and then options for jcstress. */
    public static void main(String[] arguments) throws IOException, InterruptedException {
        Path checkout = Path.of(arguments[0]);
        Path directory = checkout.resolve("interop-tests/build/stress");
        List<String> options = List.of(arguments).subList(1, arguments.length);
        Process process = prepare(checkout, directory, options).inheritIO().start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroy));
        System.exit(process.waitFor());
    }

    /** Generates the harness in the directory, where jcstress will also leave its report. */
    static ProcessBuilder prepare(Path checkout, Path directory, List<String> options) throws IOException {
        Path classes = Files.createDirectories(directory.resolve("classes"));
        Path sources = checkout.resolve("interop-tests/src/test/java")
                .resolve(Stress.class.getPackageName().replace('.', '/'));
        String classPath = System.getProperty("java.class.path");
        List<String> javac = new ArrayList<>(List.of("-nowarn", "-cp", classPath, "-d", classes.toString()));
        javac.addAll(List.of("-processor", "org.openjdk.jcstress.infra.processors.JCStressTestProcessor"));
        try (Stream<Path> files = Files.list(sources)) {
            files.map(Path::toString)
                    .filter(name -> name.endsWith("Races.java"))
                    .forEach(javac::add);
        }
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, javac.toArray(String[]::new)) != 0) {
            throw new IOException("cannot compile the harness for " + sources);
        }
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                classes + File.pathSeparator + classPath,
                "org.openjdk.jcstress.Main"));
        command.addAll(options);
        return new ProcessBuilder(command).directory(directory.toFile());
    }
}
