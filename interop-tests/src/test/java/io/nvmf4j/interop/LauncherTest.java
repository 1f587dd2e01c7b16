package io.nvmf4j.interop;

import static java.nio.file.StandardCopyOption.COPY_ATTRIBUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Checkout;
import io.nvmf4j.interop.lab.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the real launcher in a fake checkout, with scripts in place of Maven and the JDK that report their calls. */
class LauncherTest {
    @TempDir
    Path temp;

    private Path checkout;

    @BeforeEach
    void layOutACheckout() throws IOException {
        checkout = Files.createDirectory(temp.resolve("a checkout"));
        Files.createDirectory(checkout.resolve("scripts"));
        for (String file : List.of("nvmf4j", "scripts/tools.sh", "pom.xml")) {
            Files.copy(Checkout.root().resolve(file), checkout.resolve(file), COPY_ATTRIBUTES);
        }
        write(checkout.resolve("cli/pom.xml"), "");
        write(checkout.resolve("cli/src/main/Main.java"), "");
        write(temp.resolve("bin/mvn"), """
                #!/bin/sh
                echo maven ran
                echo >> ../builds
                [ ! -e broken ] && mkdir -p cli/build/lib
                """);
        makeJdk("jdk25", "25.0.1");
    }

    @Test
    void passesArgumentsAndFlagsOnAndKeepsStdoutForTheCommand() throws Exception {
        Result result = launch(Map.of("NVMF4J_JAVA_OPTS", "-Xmx1g *"), "serve", "two words", "");
        assertThat(result.status()).isEqualTo(42);
        assertThat(result.stderr()).contains("maven ran");
        assertThat(result.stdout().lines())
                .startsWith("jdk25", "@" + checkout.resolve("cli/src/main/jvm.options"), "-Xmx1g", "*")
                .containsSequence(
                        "--module-path", checkout.resolve("cli/build/lib").toString())
                .endsWith("io.nvmf4j.cli/io.nvmf4j.cli.Main", "serve", "two words", "");
    }

    @Test
    void buildsAgainOnlyAfterASourceChanges() throws Exception {
        launch(Map.of());
        assertThat(launch(Map.of()).stderr()).isEmpty();

        Files.setLastModifiedTime(
                checkout.resolve("cli/src/main/Main.java"),
                FileTime.from(Instant.now().plusSeconds(60)));
        assertThat(launch(Map.of("NVMF4J_NO_BUILD", "1")).stderr()).isEmpty();
        assertThat(launch(Map.of()).stderr()).contains("maven ran");
    }

    @Test
    void launchesAtTheSameTimeShareOneBuild() throws Exception {
        List<Process> launches = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            launches.add(launcher(Map.of()).start());
        }
        for (Process launch : launches) {
            assertThat(launch.waitFor()).isEqualTo(42);
        }
        assertThat(Files.readAllLines(temp.resolve("builds"))).hasSize(1);
    }

    @Test
    void aFailedBuildRunsNothingAndIsTriedAgain() throws Exception {
        write(checkout.resolve("broken"), "");
        Result failed = launch(Map.of());
        assertThat(failed.status()).isEqualTo(1);
        assertThat(failed.stdout()).isEmpty();
        assertThat(failed.stderr()).contains("the build failed");

        Files.delete(checkout.resolve("broken"));
        assertThat(launch(Map.of()).status()).isEqualTo(42);
    }

    @Test
    void saysHowToBuildWhenItMayNot() throws Exception {
        Result result = launch(Map.of("NVMF4J_NO_BUILD", "1"));
        assertThat(result.status()).isEqualTo(1);
        assertThat(result.stderr()).hasLineCount(1).contains("nothing is built yet");
    }

    @Test
    void ignoresAJavaHomeOfAnotherVersion() throws Exception {
        makeJdk("jdk17", "17.0.25");
        Files.createSymbolicLink(temp.resolve("bin/javac"), temp.resolve("jdk25/bin/javac"));
        assertThat(launch(Map.of("JAVA_HOME", temp.resolve("jdk17").toString())).stdout())
                .startsWith("jdk25\n");
    }

    @Test
    void installsTheDemosLibrariesOnce() throws Exception {
        Map<String, String> newMachine = newMachine(0);
        assertThat(launch(newMachine, "demo").status()).isEqualTo(42);
        assertThat(temp.resolve("calls")).content().containsPattern("apt-get install .* liburing2 libaio1t64");

        Files.delete(temp.resolve("calls"));
        assertThat(launch(newMachine, "demo").stderr()).isEmpty();
        assertThat(temp.resolve("calls")).doesNotExist();
    }

    @Test
    void installsNothingForOtherCommandsOrInTheGuest() throws Exception {
        Map<String, String> newMachine = newMachine(0);
        launch(newMachine, "serve", "demo");
        launch(newMachine, "demo", "--help");
        newMachine.put("NVMF4J_NO_BUILD", "1");
        assertThat(launch(newMachine, "demo").status()).isEqualTo(42);
        assertThat(temp.resolve("calls")).doesNotExist();
    }

    @Test
    void asksForNoPasswordWithoutATerminal() throws Exception {
        Map<String, String> newMachine = newMachine(1000);
        launch(newMachine);
        standIn("sudo", "echo a password is required >&2; exit 1");
        Result result = launch(newMachine, "demo");
        assertThat(result.status()).isEqualTo(42);
        assertThat(result.stderr()).isEmpty();
        assertThat(temp.resolve("calls")).hasContent("sudo -n true");

        standIn("sudo", "shift; exec \"$@\"");
        launch(newMachine, "demo");
        assertThat(temp.resolve("calls")).content().containsPattern("sudo -n env .* liburing2");
    }

    @Test
    void runsTheDemoAlthoughTheInstallationFails() throws Exception {
        Map<String, String> newMachine = newMachine(0);
        standIn("apt-get", "exit 100");
        Result result = launch(newMachine, "demo");
        assertThat(result.status()).isEqualTo(42);
        assertThat(result.stderr()).contains("could not install liburing2");
    }

    /** This test alone runs the real build. */
    @Test
    void theDemoSaysInOneLineThatALibraryIsMissing() throws Exception {
        Map<String, String> newMachine = newMachine(0);
        newMachine.put("NVMF4J_NO_BUILD", "1");
        newMachine.put("JAVA_HOME", System.getProperty("java.home"));
        checkout = Checkout.root();
        Result result = launch(newMachine, "demo", "--time", "0.01").orFail();
        assertThat(result.stdout()).contains("engine file", "16 MiB written");
        assertThat(result.stderr()).hasLineCount(1).contains("slowest engine", "Install the package liburing2");
    }

    /** Returns an environment in which empty files hide the native libraries, until the stand-in apt-get fills them. */
    private Map<String, String> newMachine(int userId) throws IOException {
        for (String name : "liburing.so.2 libaio.so.1 libaio.so.1t64 libibverbs.so.1 librdmacm.so.1".split(" ", -1)) {
            write(temp.resolve("lib").resolve(name), "");
        }
        write(temp.resolve("bin/id"), "#!/bin/sh\necho " + userId + "\n");
        standIn("apt-cache", "");
        standIn("apt-get", "[ $1 = update ] || for file in lib/*; do echo installed > $file; done");
        return new HashMap<>(Map.of("LD_LIBRARY_PATH", temp.resolve("lib").toString()));
    }

    private void standIn(String command, String script) throws IOException {
        write(temp.resolve("bin/" + command), "#!/bin/sh\necho " + command + " \"$@\" >> calls\n" + script + "\n");
    }

    private void makeJdk(String name, String version) throws IOException {
        write(temp.resolve(name + "/release"), "IMPLEMENTOR=\"none\"\nJAVA_VERSION=\"" + version + "\"\n");
        write(temp.resolve(name + "/bin/javac"), "");
        write(temp.resolve(name + "/bin/java"), "#!/bin/sh\nprintf '%s\\n' " + name + " \"$@\"\nexit 42\n");
    }

    private static void write(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        Files.writeString(file, text);
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwxr-xr-x"));
    }

    private ProcessBuilder launcher(Map<String, String> environment) {
        ProcessBuilder builder = new ProcessBuilder(checkout.resolve("nvmf4j").toString()).directory(temp.toFile());
        builder.environment().clear();
        builder.environment().put("PATH", temp.resolve("bin") + ":" + System.getenv("PATH"));
        builder.environment().put("JAVA_HOME", temp.resolve("jdk25").toString());
        builder.environment().putAll(environment);
        return builder;
    }

    private Result launch(Map<String, String> environment, String... arguments) throws Exception {
        Path stdout = temp.resolve("stdout");
        Path stderr = temp.resolve("stderr");
        ProcessBuilder builder =
                launcher(environment).redirectOutput(stdout.toFile()).redirectError(stderr.toFile());
        builder.command().addAll(List.of(arguments));
        int status = builder.start().waitFor();
        return new Result("nvmf4j", status, Files.readString(stdout), Files.readString(stderr));
    }
}
