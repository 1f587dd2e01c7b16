package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.resize;
import static io.nvmf4j.cli.Running.subsystem;
import static io.nvmf4j.cli.Running.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Changes to the file of a running target, and storage that is late. */
class ReloadTest {
    private static final String KEY = "DHHC-1:00:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACtVQoZ:";
    private static final String OTHER_KEY = "DHHC-1:01:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACtVQoZ:";

    @TempDir
    Path directory;

    private Running target;
    private final byte[] block = Cli.random(4096);

    @BeforeEach
    void prepare() {
        target = new Running(directory);
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @Test
    void addedAndGrownNamespacesAreSeenAndShrinkingIsRefused() throws Exception {
        String first = LISTENER + subsystem("vol") + namespace(1, "disk", "create = true");
        String uri = target.write(first, "size = '1M'\n").start().listener() + "/vol";
        BlockDevice device = target.open(uri, "host");
        device.write(0, block);

        target.write(first, "size = '2M'\n", namespace(2, "mem:1M"));
        assertThat(target.run("reload", "--dry-run").succeeds().out())
                .contains("add namespace 2 of vol", "grow namespace 1 of vol from 1048576 to 2097152", "would make");
        assertThat(directory.resolve("disk")).hasSize(1 << 20);
        target.run("reload").succeeds();
        until(() -> device.geometry().sizeBytes() == 2 << 20);
        device.write((2 << 20) - 4096, block);
        assertThat(target.open(uri + "?nsid=2", "host").geometry().sizeBytes()).isEqualTo(1 << 20);

        target.reload(first, "size = '1M'\n").fails(2, "from 2097152 to 1048576", "nothing was changed");
        assertThat(target.status().json())
                .containsEntry("/namespaces/1/state", "serving")
                .containsEntry("/last_reload/ok", "false")
                .doesNotContainKey("/departures/0/cause");
    }

    @Test
    void storageThatShrankIsReportedAndStopsNoOtherChange() throws Exception {
        Path disk = resize(directory.resolve("disk"), 2 << 20);
        String config = LISTENER + subsystem("vol") + namespace(1, disk, "read_only = true");
        target.write(config).start();
        resize(disk, 1 << 20);
        assertThat(target.reload(config, subsystem("more"))
                        .fails(1, "from 2097152 to 1048576")
                        .out())
                .contains("add subsystem more");
    }

    @Test
    void aBadFileChangesNothing() throws Exception {
        String good = LISTENER + subsystem("vol") + namespace(1, "mem:1M");
        BlockDevice device = target.open(target.write(good).start().listener() + "/vol", "host");
        device.write(0, block);
        String made = namespace(2, "new.img", "size = '1M'", "create = true");

        target.reload("").fails(2, "no listener");
        target.reload(good, made, "read_onyl = true").fails(2, "nvmf4j.toml:15", "did you mean 'read_only'?");
        target.reload(good.replace("mem:1M", "mem:2M")).fails(2, "cannot change backend");
        target.reload(good, made, namespace(3, directory)).fails(2, "it is a directory");
        try (Target other = Cli.target(Backends.memory(4096))) {
            target.reload(good.replace(
                            "nvme+tcp://127.0.0.1:0",
                            other.listeners().getFirst().toString()))
                    .fails(2, "in use");
        }

        assertThat(directory.resolve("new.img")).doesNotExist();
        assertThat(target.reload(good).succeeds().out()).contains("no changes");
        byte[] back = new byte[4096];
        device.read(0, back);
        assertThat(back).isEqualTo(block);
        assertThat(target.status().json()).doesNotContainKey("/departures/0/cause");
    }

    @Test
    void aMoveToATakenAddressWithTheSamePortNumberIsRefused() throws Exception {
        String disk = subsystem("vol") + namespace(1, "mem:1M");
        String listener = target.write(LISTENER, disk).start().listener();
        int port = URI.create(listener).getPort();
        try (ServerSocket _ = new ServerSocket(port, 1, InetAddress.ofLiteral("127.0.0.2"))) {
            target.reload(LISTENER.replace("127.0.0.1:0", "127.0.0.2:" + port), disk)
                    .fails(2, "in use", "nothing was changed");
        }
        target.open(listener + "/vol", "host").write(0, block);
    }

    @Test
    void namespacesWhoseIdsAndNamesReadAlikeKeepTheirOwnSizes() throws Exception {
        target.write(LISTENER, subsystem("1a"), namespace(1, "mem:2M"), subsystem("a"), namespace(11, "mem:1M"));
        assertThat(target.start().run("reload").succeeds().out()).contains("no changes");
    }

    @Test
    void onlyAFileThatIsAcceptedExtendsNewStorage() throws Exception {
        Path first = resize(directory.resolve("first"), 1 << 20);
        Path second = resize(directory.resolve("second"), 1 << 20);
        String good = LISTENER + subsystem("vol") + namespace(1, first, "size = '2M'");
        String more = namespace(2, second, "size = '2M'");
        target.write(good).start();
        assertThat(first).hasSize(2 << 20);

        target.reload(good, more, namespace(3, directory)).fails(2, "nothing was changed");
        assertThat(second).hasSize(1 << 20);

        target.reload(good, more).succeeds();
        assertThat(target.status().json()).containsEntry("/namespaces/1/size_bytes", "2097152");
    }

    @Test
    void storageThatCannotBeExtendedKeepsTheOtherFromGrowing() throws Exception {
        Path first = resize(directory.resolve("first"), 1 << 20);
        Path second = resize(directory.resolve("second"), 1 << 20);
        String empty = LISTENER + subsystem("vol");
        String growing = namespace(1, first, "size = '2M'");
        String fixed = namespace(2, second, "read_only = true");
        target.write(empty).start();

        target.reload(empty, growing, fixed, "size = '2M'").fails(2, "read-only", "nothing was changed");
        assertThat(first).hasSize(1 << 20);

        target.reload(empty, namespace(1, first), fixed).succeeds();
        target.write(empty, growing, fixed, "size = '2M'");
        target.run("reload", "--dry-run").fails(2, "namespace 2 of vol", "read-only");
        target.run("reload").fails(2, "namespace 2 of vol", "read-only", "nothing was changed");
        assertThat(first).hasSize(1 << 20);
    }

    @Test
    void aMissingVolumeStopsNothingAndAppearsOnceItExists() throws Exception {
        target.write(LISTENER, subsystem("vol"), namespace(1, "mem:1M"), namespace(2, "late.img", "size = '1M'"));
        String uri = target.start().listener() + "/vol";
        target.open(uri + "?nsid=1", "host").write(0, block);
        assertThat(target.status().json())
                .containsEntry("/health", "degraded")
                .containsEntry("/namespaces/1/state", "waiting");
        assertThat(target.run("status").out()).contains("late.img' does not exist yet");
        assertThat(directory.resolve("late.img")).doesNotExist();

        Files.move(resize(directory.resolve("draft"), 1 << 20), directory.resolve("late.img"));
        until(() -> target.status().json().get("/health").equals("ok"));
        target.open(uri + "?nsid=2", "host").write(0, block);
    }

    @Test
    void storageMovesBetweenSubsystemsInOneReload() throws Exception {
        String disk = namespace(1, Files.write(directory.resolve("disk"), block));
        String listener = target.write(LISTENER, subsystem("old"), disk).start().listener();
        target.reload(LISTENER, subsystem("new"), disk).succeeds();
        until(() -> target.status().json().get("/health").equals("ok"));
        byte[] back = new byte[4096];
        target.open(listener + "/new", "host").read(0, back);
        assertThat(back).isEqualTo(block);
    }

    @Test
    void afterARevokeNoneOfThatHostsIoSucceeds() throws Exception {
        String disk = namespace(1, "mem:1M");
        target.write(LISTENER, subsystem("vol", "allow_hosts = ['goes', 'stays']"), disk);
        String uri = target.start().listener() + "/vol";
        BlockDevice goes = target.open(uri, "goes");
        BlockDevice stays = target.open(uri, "stays");
        goes.read(0, block);

        assertThat(target.reload(LISTENER, subsystem("vol", "allow_hosts = ['stays']"), disk)
                        .succeeds()
                        .out())
                .contains("remove host goes of vol");
        assertThatIOException().isThrownBy(() -> goes.read(0, block));
        stays.read(0, block);
        assertThat(target.status().json())
                .containsEntry("/departures/0/hostnqn", "goes")
                .containsEntry("/departures/0/cause", "revoked")
                .doesNotContainKey("/departures/1/cause");

        target.reload(LISTENER, subsystem("vol", "allow_hosts = []"), disk).succeeds();
        assertThatIOException().isThrownBy(() -> stays.read(0, block));
    }

    @Test
    void keysComeFromFilesAtEachReloadAndAreNeverShown() throws Exception {
        Files.writeString(directory.resolve("host.key"), KEY + "\n");
        target.write(
                LISTENER,
                "[[host]]\nnqn = 'host'\nkey_file = 'host.key'\n",
                subsystem("vol", "allow_hosts = ['host']"),
                namespace(1, "mem:1M", "max_iops = 1000", "reservations = false"));
        String uri = target.start().listener() + "/vol";
        target.run("info", uri, "-q", "host").fails(1, "authenticat");
        target.run("info", uri, "-q", "host", "--dhchap-secret", KEY).succeeds();

        Files.writeString(directory.resolve("host.key"), OTHER_KEY);
        String reloaded = target.run("reload").succeeds().out();
        assertThat(reloaded).contains("change host host of vol: new keys");
        target.run("info", uri, "-q", "host", "--dhchap-secret", KEY).fails(1, "authenticat");
        target.run("info", uri, "-q", "host", "--dhchap-secret", OTHER_KEY).succeeds();
        assertThat(reloaded + target.status().out() + target.server.err()).doesNotContain("AAAA");
    }

    @Test
    void aRateLimitTakesEffectWithoutDisturbingAHost() throws Exception {
        String config = LISTENER + subsystem("vol") + namespace(1, "mem:1M");
        BlockDevice device = target.open(target.write(config).start().listener() + "/vol", "host");
        device.write(0, block);
        assertThat(target.reload(config, "max_iops = 50").succeeds().out()).contains("max_iops from 0 to 50");
        until(() -> {
            for (int i = 0; i < 20; i++) {
                device.read(0, block);
            }
            return target.status().number("/namespaces/0/delayed_commands") > 0;
        });
        assertThat(target.status().json()).containsEntry("/namespaces/0/writes", "1");
    }

    @Test
    void listenersComeAndGoWithTheirSubsystemsStatesAndReferrals() throws Exception {
        String subsystems = subsystem("one") + namespace(1, "mem:1M") + subsystem("two") + namespace(1, "mem:1M");
        String first = target.write(LISTENER, subsystems).start().listener();
        BlockDevice device = target.open(first + "/one", "host");
        target.reload(LISTENER, "subsystems = ['one']\n", """
                [[listener]]
                address = "nvme+tcp://127.0.0.2:0"
                port_id = 7
                subsystems = ["two"]
                ana = { 1 = "non-optimized" }
                referrals = ["nvme+tcp://127.0.0.3:8009"]
                """, subsystems).succeeds();
        String second = target.status().json().get("/listeners/1/address");
        assertThat(target.run("discover", second, "--json").succeeds().json())
                .containsEntry("/records/1/subnqn", "two")
                .containsEntry("/records/1/portid", "7")
                .containsEntry("/records/3/traddr", "127.0.0.3");
        assertThat(target.run("info", second + "/two", "--json").json().get("/namespaces/0/ana_state"))
                .contains("non");
        target.run("info", first + "/two").fails(1, "two");

        assertThat(target.reload("[target]\nreactors = 3\n", LISTENER, subsystems)
                        .succeeds()
                        .err())
                .contains("only a restart changes reactors");
        target.run("info", second + "/two").fails(1, "refused");
        device.read(0, block);
        assertThat(target.status().json()).doesNotContainEntry("/departures/1/hostnqn", "host");
    }
}
