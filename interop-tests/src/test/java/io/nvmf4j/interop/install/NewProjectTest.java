package io.nvmf4j.interop.install;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.interop.lab.Result;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Installs the initiator into an empty Maven repository, and runs the README's example in a new project that has no
 * other dependency. It builds from a clone, so it tests the last commit.
 */
@Tag("slow")
class NewProjectTest {
    private static final String CLASS_PATH =
            "--enable-native-access=ALL-UNNAMED --class-path 'app/target/classes:app/lib/*' ";
    private static final String MODULE_PATH =
            "--enable-native-access=io.nvmf4j.core,io.nvmf4j.rdma,io.nvmf4j.tcp,io.nvmf4j.initiator"
                    + " --module-path app/target/classes:app/lib --module app/";

    @TempDir
    static Path temp;

    private static Sandbox sandbox;

    @BeforeAll
    static void installAndBuild() throws Exception {
        // The user's repository is only read, as a remote one, to spare downloading the plugins again.
        Path cache =
                Path.of(System.getProperty("localRepository", System.getProperty("user.home") + "/.m2/repository"));
        String repository = "<id>cache</id><url>" + cache.toUri() + "</url>"
                + "<releases><checksumPolicy>ignore</checksumPolicy></releases>";
        Files.writeString(temp.resolve("settings.xml"), """
                <settings>
                  <profiles><profile>
                    <id>cache</id>
                    <repositories><repository>%s</repository></repositories>
                    <pluginRepositories><pluginRepository>%s</pluginRepository></pluginRepositories>
                  </profile></profiles>
                  <activeProfiles><activeProfile>cache</activeProfile></activeProfiles>
                </settings>
                """.formatted(repository, repository));
        sandbox = new Sandbox(temp);
        sandbox.output("""
                export MAVEN_OPTS=-XX:TieredStopAtLevel=1
                mvn=(mvn -B -q --global-settings "$PWD/settings.xml" "-Dmaven.repo.local=$PWD/repository")
                git clone -q "file://$CHECKOUT" clone
                (cd clone && "${mvn[@]}" -pl initiator -am -Dmaven.test.skip install)
                version=$(basename repository/io/nvmf4j/nvmf4j-initiator/*/)

                mkdir -p app/src/main/java/io/nvmf4j/examples
                cp {clone/examples,app}/src/main/java/io/nvmf4j/examples/WriteAndRead.java
                plugin() {
                  echo "<plugin><artifactId>maven-$1-plugin</artifactId>"
                  grep -m 1 -A 1 "maven-$1-plugin" clone/pom.xml | tail -1
                  echo "</plugin>"
                }
                cat > app/pom.xml << END
                <project>
                  <modelVersion>4.0.0</modelVersion>
                  <groupId>org.example</groupId><artifactId>app</artifactId><version>1</version>
                  <properties><maven.compiler.release>25</maven.compiler.release></properties>
                  <dependencies><dependency>
                    <groupId>io.nvmf4j</groupId><artifactId>nvmf4j-initiator</artifactId><version>$version</version>
                  </dependency></dependencies>
                  <build><plugins>$(plugin resources; plugin compiler; plugin dependency)</plugins></build>
                </project>
                END
                rm -rf clone
                cd app
                echo 'module app { requires io.nvmf4j.initiator; }' > src/main/java/module-info.java
                "${mvn[@]}" compile dependency:copy-dependencies -DoutputDirectory=lib
                """);
    }

    @Test
    void theDependencyBringsNoThirdPartyLibraryButAnnotations() throws Exception {
        assertThat(sandbox.output("ls app/lib | sed 's/-[0-9].*//'").lines())
                .containsExactlyInAnyOrder(
                        "jspecify", "nvmf4j-core", "nvmf4j-initiator", "nvmf4j-proto", "nvmf4j-rdma", "nvmf4j-tcp");
    }

    @ParameterizedTest
    @ValueSource(strings = {CLASS_PATH, MODULE_PATH})
    void theExampleRunsAndFindsBothTransports(String path) throws Exception {
        String example = "$JAVA_HOME/bin/java " + path + "io.nvmf4j.examples.WriteAndRead ";
        Backend storage = Backends.memory(1 << 20);
        try (Target target = Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(Subsystem.builder("nqn.2026-12.org.example:vol")
                        .namespace(storage)
                        .build())
                .start()) {
            String uri = target.devices().getFirst().toString();
            Result result = sandbox.run(example + uri).orFail();
            assertThat(result.stdout()).isEqualTo("Hello, NVMe\n");
            assertThat(result.stderr()).doesNotContain("WARNING: ");
            byte[] block = new byte[storage.blockSize()];
            storage.read(0, MemorySegment.ofArray(block));
            assertThat(block).isEqualTo(Arrays.copyOf("Hello, NVMe".getBytes(UTF_8), block.length));

            // The target does not listen on RDMA, so this fails on any machine. It must still load the transport.
            Result rdma = sandbox.run("JDK_JAVA_OPTIONS=-Xlog:class+load " + example + uri.replace("+tcp", "+rdma"));
            assertThat(rdma.stdout()).contains("io.nvmf4j.rdma.RdmaTransport ");
            assertThat(rdma.stderr()).contains("ConnectFailedException").doesNotContain("on the class or module path");
        }
    }
}
