package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static io.nvmf4j.cli.Running.until;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A key file that cannot be used keeps its own host out, and no other. */
class KeyFilesTest {
    private static final String KEY = "DHHC-1:00:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACtVQoZ:";
    private static final String HOST = "[[host]]\nnqn = 'db1'\nkey_file = 'db1.key'\n";
    private static final String VOLUMES = subsystem("own", "allow_hosts = ['db1']")
            + namespace(1, "mem:1M")
            + subsystem("shared", "allow_hosts = ['db1', 'db2']")
            + namespace(1, "mem:1M");

    @TempDir
    Path directory;

    private Running target;
    private Path keyFile;

    @BeforeEach
    void prepare() throws IOException {
        target = new Running(directory).write(LISTENER, HOST, VOLUMES);
        keyFile = directory.resolve("db1.key");
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @ParameterizedTest
    @CsvSource({"missing, no such file", "directory, directory", "malformed, checksum", "huge, over 4 KiB"})
    void onlyThatHostStaysOutUntilAReloadFindsItsKey(String fault, String cause) throws Exception {
        switch (fault) {
            case "directory" -> Files.createDirectory(keyFile);
            case "malformed" -> Files.writeString(keyFile, KEY.replace("CtVQ", "CtVR"));
            case "huge" -> Files.writeString(keyFile, KEY + " ".repeat(5000) + "more");
            default -> {}
        }
        assertThat(Cli.of("config", "check", target.file).succeeds().err())
                .contains(":5: warning: host 'db1' is kept out", cause);
        String listener = target.start().listener();

        target.run("info", listener + "/shared", "-q", "db2").succeeds();
        assertKeptOut(listener);
        assertThat(target.status().json().get("/problems/0")).contains("db1.key", cause, "reload");

        Files.deleteIfExists(keyFile);
        Files.writeString(keyFile, KEY);
        assertThat(target.run("reload").succeeds().out()).contains("host db1 of own: keys from unreadable to set");
        target.run("info", listener + "/own", "-q", "db1", "-S", KEY).succeeds();
        assertThat(target.status().json()).containsEntry("/health", "ok");
        assertThat(target.server.err()).doesNotContain("AAAA");
    }

    @Test
    void aHostThatHasProvedItsKeyStaysConnectedWhenTheFileGoes() throws Exception {
        Files.writeString(keyFile, KEY);
        String listener = target.start().listener();
        Options options =
                Options.builder().hostNqn("db1").dhchapSecret(KEY).ioQueues(1).build();
        try (BlockDevice device = BlockDevice.open(listener + "/own", options)) {
            Files.delete(keyFile);
            Cli reload = target.reload(LISTENER, HOST, VOLUMES.replace("'db2'", "'db3'"));

            assertThat(reload.succeeds().err()).contains("warning", "host 'db1' is kept out");
            device.read(0, new byte[4096]);
            assertThat(target.status().json()).doesNotContainKey("/departures/0/cause");
            assertKeptOut(listener);
            target.run("info", listener + "/shared", "-q", "db3").succeeds();
            assertThat(target.run("reload").succeeds().out()).contains("no changes");
        }
    }

    @Test
    void aHostThatGotInByNameIsDisconnectedWhenItIsGivenAMissingKeyFile() throws Exception {
        String listener = target.write(LISTENER, VOLUMES).start().listener();
        target.open(listener + "/own", "db1");
        target.reload(LISTENER, HOST, VOLUMES).succeeds();
        until(() -> "revoked".equals(target.status().json().get("/departures/0/cause")));
        assertKeptOut(listener);
    }

    @Test
    void aMissingControllerKeyKeepsTheHostOutToo() throws Exception {
        Files.writeString(keyFile, KEY);
        target.write(LISTENER, HOST, "controller_key_file = 'vol.key'\nhash = 'sha512'\n", VOLUMES);
        assertKeptOut(target.start().listener());
        assertThat(target.status().json().get("/problems/0")).contains("vol.key");
    }

    @Test
    void theHostsOtherSettingsAreStillChecked() throws Exception {
        target.write(LISTENER, HOST, "hash = 'md5'\n", VOLUMES);
        Cli.of("config", "check", target.file).fails(2, ":6: error: hash");
    }

    @Test
    void aKeyThatNothingUsesIsOnlyAWarningEvenIfItsFileIsMissing() throws Exception {
        target.write(LISTENER, HOST, "[[host]]\nnqn = 'db4'\nkey = '" + KEY + "'\n", subsystem("vol"))
                .start();
        assertThat(target.server.err())
                .contains(":3: warning: host 'db1' has a key that nothing asks for", ":6: warning: host 'db4' has");
        assertThat(target.status().json()).containsEntry("/health", "ok");
    }

    private void assertKeptOut(String listener) throws IOException {
        for (String nqn : new String[] {"/own", "/shared"}) {
            target.run("info", listener + nqn, "-q", "db1").fails(1, "authenticat");
            target.run("info", listener + nqn, "-q", "db1", "-S", KEY).fails(1, "authenticat");
            target.run("info", listener + nqn, "-q", "stranger").fails(1, "allow");
        }
        Map<String, String> status = target.status().json();
        assertThat(status).containsEntry("/health", "degraded");
        assertThat(status.get("/problems/0")).contains("host 'db1' is kept out");
        assertThat(target.scrape()).contains("nvmf4j_healthy 0.0");
    }
}
