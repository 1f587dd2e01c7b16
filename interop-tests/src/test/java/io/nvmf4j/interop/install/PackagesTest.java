package io.nvmf4j.interop.install;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Main;
import io.nvmf4j.interop.lab.Result;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Builds the tarball and the .deb from the last build, installs them outside the checkout, and uses them. */
@Tag("slow")
class PackagesTest {
    private static final String DPKG = "PATH=$PATH:/usr/sbin:/sbin dpkg --root=\"$PWD/root\" --log=dpkg.log"
            + " --force-script-chrootless --force-not-root --force-depends ";
    private static final String HOME = "opt/with space";
    private static final String ARCHIVED_MAIN = "io.nvmf4j.cli.Main source: shared objects file";

    @TempDir
    static Path temp;

    private static Sandbox sandbox;

    @BeforeAll
    static void buildAndUnpack() throws Exception {
        sandbox = new Sandbox(temp);
        sandbox.output("""
                "$CHECKOUT/packaging/assemble" dist
                mkdir -p 'opt/with space' links
                tar -xzf dist/*.tar.gz -C 'opt/with space' --strip-components 1
                ln -s '../opt/with space/bin/nvmf4j' links/first
                ln -s first links/nvmf4j
                dpkg-deb --extract dist/*.deb unpacked
                """);
    }

    @Test
    void theTarballServesAndCopiesThroughSymlinks() throws Exception {
        serveAndCopy(temp.resolve("links/nvmf4j"), temp.resolve("disk.img"));
    }

    @Test
    void theDebServesAndCopiesAndAPurgeKeepsTheDisk() throws Exception {
        sandbox.output("mkdir -p root/var/lib/{dpkg,nvmf4j}; " + DPKG + "--install dist/*.deb");
        Path disk = temp.resolve("root/var/lib/nvmf4j/disk.img");
        serveAndCopy(temp.resolve("root/usr/bin/nvmf4j"), disk);
        assertThat(loadedClasses("root/usr")).contains(ARCHIVED_MAIN);
        assertThat(temp.resolve("root/etc/systemd")).doesNotExist();

        byte[] contents = Files.readAllBytes(disk);
        sandbox.output(DPKG + "--purge nvmf4j");
        assertThat(temp.resolve("root/usr/lib/nvmf4j")).doesNotExist();
        assertThat(temp.resolve("root/etc/default/nvmf4j")).doesNotExist();
        assertThat(disk).hasBinaryContent(contents);
    }

    /**
     * The packaged runtime has only the JDK modules that the jars require. Reload and metrics need the less common
     * ones.
     */
    @Test
    void theDebServesItsExampleConfigurationWithReloadAndMetrics() throws Exception {
        Result result = sandbox.run("""
                mkdir service && cd service
                sed -E -e 's/^#([^ ])/\\1/' -e 's|rdma://192.0.2.1:4420|tcp://127.0.0.1:0|' -e 's|/var/lib/nvmf4j/||' \\
                  -e 's/10G/1M/' ../unpacked/etc/nvmf4j/nvmf4j.toml > nvmf4j.toml
                mkfifo output log
                ../unpacked/usr/bin/nvmf4j serve --config nvmf4j.toml --control control --state-dir state \\
                  --metrics 127.0.0.1:0 > output 2> log &
                target=$!
                trap 'kill -KILL $target' ERR
                exec 3< output 4< log
                read -r -u 3 _
                until [[ ${line:-} =~ ^metrics.*:([0-9]+)/ ]]; do read -r -u 4 line; done
                port=${BASH_REMATCH[1]}
                sed -i s/1M/2M/ nvmf4j.toml
                kill -HUP $target
                until [[ $line == reloaded* ]]; do read -r -u 4 line; done
                ../unpacked/usr/bin/nvmf4j reload --control control
                exec 5<> /dev/tcp/127.0.0.1/$port
                printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&5
                cat <&5
                kill $target
                wait $target
                """).orFail();
        assertThat(result.stdout())
                .contains("reloaded: no changes")
                .containsPattern("nvmf4j_namespace_size_bytes\\S+ 2097152");
    }

    @Test
    void theDebNeedsNoJdkAndRecommendsTheNativeLibraries() throws Exception {
        assertThat(sandbox.output("dpkg-deb --field dist/*.deb Depends"))
                .contains("libc6")
                .doesNotContain("jdk", "jre", "java");
        assertThat(sandbox.output("dpkg-deb --field dist/*.deb Recommends").split(", "))
                .contains("libibverbs1", "librdmacm1", "ibverbs-providers", "liburing2", "libaio1t64 | libaio1");
    }

    @Test
    void theCommandRunsWithTheFlagsOfTheCheckout() throws Exception {
        String flags = sandbox.output("NVMF4J_JAVA_OPTS=-XX:+PrintVMOptions links/nvmf4j --version");
        assertThat(flags).contains("+UseSerialGC", "-UsePerfData");
        sandbox.output("cmp \"$CHECKOUT/cli/src/main/jvm.options\" '" + HOME + "/jvm.options'");
    }

    @Test
    void aClassArchiveThatDoesNotFitIsDroppedInSilenceAndCanBeRenewed() throws Exception {
        sandbox.output("cp -a '" + HOME + "' moved");
        assertThat(loadedClasses("moved")).contains("java.lang.Object source: shared objects file");
        sandbox.output("moved/libexec/archive-classes");
        assertThat(loadedClasses("moved")).contains(ARCHIVED_MAIN);

        for (String damage : new String[] {"touch moved/jars/*", "truncate -s 4k moved/runtime/lib/server/*.jsa"}) {
            Result result = sandbox.run(damage + "; moved/bin/nvmf4j --version").orFail();
            assertThat(result.stdout()).matches("nvmf4j \\S+\n");
            assertThat(result.stderr()).isEmpty();
        }
    }

    @Test
    void systemdAcceptsTheUnit() throws Exception {
        // systemd-analyze only warns about an invalid setting, so its output is checked. It also looks for the program,
        // which is not in /usr/bin here.
        Result verified = sandbox.run("""
                sed -E "s#^Exec(Start|Reload)=#&$PWD/unpacked#" unpacked/usr/lib/systemd/system/nvmf4j.service > nvmf4j.service
                systemd-analyze verify --man=no ./nvmf4j.service
                """).orFail();
        assertThat(verified.stdout() + verified.stderr()).doesNotContain("nvmf4j");
        assertThat(Files.readAllLines(temp.resolve("nvmf4j.service")))
                .contains("Type=notify", "LimitMEMLOCK=infinity", "EnvironmentFile=/etc/default/nvmf4j");
    }

    @Test
    void everyCommandHasAManPageAndIsCompleted() throws Exception {
        Set<String> commands = Main.commandLine().getSubcommands().keySet();
        for (String prefix : new String[] {HOME, "unpacked/usr"}) {
            for (String command : commands) {
                assertThat(sandbox.output("zcat '" + prefix + "/share/man/man1/nvmf4j-" + command + ".1.gz'"))
                        .contains(".SH \"OPTIONS\"");
            }
            assertThat(complete(prefix, "''")).containsAll(commands);
            assertThat(complete(prefix, "serve --allow-a")).containsExactly("--allow-any-host");
        }
    }

    @Test
    void bothCarryTheLicences() throws Exception {
        for (String prefix : new String[] {HOME, "unpacked/usr"}) {
            Path doc = temp.resolve(prefix).resolve("share/doc/nvmf4j");
            assertThat(doc.resolve("LICENSE")).content().contains("Apache License");
            assertThat(doc.resolve("copyright")).content().contains("OpenJDK", "picocli");
            assertThat(doc.resolve("licenses/jackson-core/NOTICE")).isNotEmptyFile();
        }
        for (String home : new String[] {HOME, "unpacked/usr/lib/nvmf4j"}) {
            assertThat(temp.resolve(home).resolve("runtime/legal/java.base/LICENSE"))
                    .content()
                    .containsIgnoringCase("GNU General Public License");
        }
    }

    /**
     * Runs the command without a usable PATH or a JAVA_HOME, so that it finds no JDK. The data's length is not a
     * multiple of the block size.
     */
    private static void serveAndCopy(Path command, Path disk) throws Exception {
        Sandbox user = new Sandbox(Files.createTempDirectory(temp, "user"));
        byte[] data = new byte[(1 << 20) + 123];
        new Random(1).nextBytes(data);
        Files.write(user.directory().resolve("sent"), data);

        Result result = user.run(
                        "nvmf4j=(env -i PATH=/nonexistent \"HOME=$PWD\" '" + command + "') disk='" + disk + "'\n" + """
                mkfifo output
                "${nvmf4j[@]}" serve "$disk" --size 2M --listen nvme+tcp://127.0.0.1:0 > output &
                target=$!
                trap 'kill -KILL $target' ERR
                exec 3< output
                read -r -u 3 _ uri
                "${nvmf4j[@]}" copy sent "$uri"
                "${nvmf4j[@]}" copy "$uri" - > received
                kill $target
                wait $target
                """)
                .orFail();
        assertThat(result.stderr()).doesNotContain("WARNING: ");
        byte[] whole = Arrays.copyOf(data, 2 << 20);
        assertThat(user.directory().resolve("received")).hasBinaryContent(whole);
        assertThat(disk).hasBinaryContent(whole);
    }

    private static String loadedClasses(String prefix) throws Exception {
        return sandbox.output("NVMF4J_JAVA_OPTS=-Xlog:class+load " + prefix + "/bin/nvmf4j --version"
                + " | grep -e 'cli.Main ' -e 'lang.Object '");
    }

    private static String[] complete(String prefix, String words) throws Exception {
        return sandbox.output("set +eu; . '" + prefix + "/share/bash-completion/completions/nvmf4j'\n"
                        + "COMP_WORDS=(nvmf4j " + words + ")\n"
                        + "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_LINE=\"${COMP_WORDS[*]}\"\n"
                        + "_complete_nvmf4j; echo \"${COMPREPLY[@]}\"")
                .split(" ");
    }
}
