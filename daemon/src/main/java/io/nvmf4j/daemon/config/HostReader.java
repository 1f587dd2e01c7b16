package io.nvmf4j.daemon.config;

import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.target.HostKeys;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Checks the host tables, and reads their key files.
 *
 * <p>A host whose key file cannot be used is given a random key. It stays in its subsystems' lists, but no new
 * connection can authenticate. As with any change of key, connections that have already authenticated stay.
 */
final class HostReader {
    private static final String HOST_KEY = "the host's key";
    private static final String CONTROLLER_KEY = "the controller's key";

    /** The key is generated once, so that a reload sees no change in a host that is still kept out. */
    private static final class UnguessableKey {
        static final String KEY = Secret.generate();
    }

    /** {@code error} says why a key file of the host cannot be used. */
    private record HostEntry(int line, HostKeys keys, Optional<KeyFileError> error) {}

    private record KeyFileError(int line, String cause) {}

    private final Path directory;
    private final Problems problems;
    private final Map<String, HostEntry> hosts = new LinkedHashMap<>();
    private final Set<String> listed = new HashSet<>();

    HostReader(Path directory, Problems problems) {
        this.directory = directory;
        this.problems = problems;
    }

    void read(TableReader root, Duration keyFileTimeout) {
        // The first pass only finds the key files. The second reports the mistakes.
        Set<KeyFiles.Source> sources = new LinkedHashSet<>();
        root.tables("host", "a host", new Problems(directory)).forEach(table -> {
            table.get("key_file", text -> source(HOST_KEY, text)).ifPresent(sources::add);
            table.get("controller_key_file", text -> source(CONTROLLER_KEY, text))
                    .ifPresent(sources::add);
        });
        KeyFiles files = KeyFiles.read(sources, keyFileTimeout);
        root.tables("host", "a host").forEach(table -> read(table, files));
    }

    private KeyFiles.Source source(String what, String text) {
        return new KeyFiles.Source(what, NamespaceReader.path(directory, text));
    }

    private void read(TableReader table, KeyFiles files) {
        Optional<String> nqn =
                table.require("nqn", "\"nqn.2026-12.org.example:host\"").get("nqn", Nqn::require);
        List<KeyFileError> errors = new ArrayList<>();
        Optional<HostKeys.Builder> builder = secret(table, "key", HOST_KEY, HostKeys::builder, files, errors);
        builder.ifPresent(own -> {
            secret(table, "controller_key", CONTROLLER_KEY, own::controllerKey, files, errors);
            table.get("hash", own::hash);
            table.get("group", own::group);
        });
        for (String key : List.of("controller_key", "controller_key_file", "hash", "group")) {
            if (table.has(key) && !table.has("key") && !table.has("key_file")) {
                table.error(key, key + " does nothing unless the host has a key of its own: add key or key_file");
            }
        }
        if (!table.has("key") && !table.has("key_file")) {
            table.warn(
                    "nqn",
                    "this host has no key, and gets in by its name alone wherever it is allowed: add key or key_file");
        }
        table.refuseUnknown();
        nqn.ifPresent(name -> {
            table.requireUnique("nqn", "host " + Text.quote(name));
            builder.map(own -> errors.isEmpty() ? own : HostKeys.builder(UnguessableKey.KEY))
                    .ifPresent(own -> hosts.put(
                            name,
                            new HostEntry(
                                    table.line(), own.build(), errors.stream().findFirst())));
        });
    }

    /** Returns the host's keys, and notes that a subsystem lists the host. */
    Optional<HostKeys> use(String nqn) {
        listed.add(nqn);
        return Optional.ofNullable(hosts.get(nqn)).map(HostEntry::keys);
    }

    /** Warns of the keys that no subsystem used, and of the hosts that are kept out. Returns {@link Config#keptOut}. */
    Map<String, String> finish() {
        Map<String, String> keptOut = new LinkedHashMap<>();
        hosts.forEach((nqn, host) -> {
            if (!listed.contains(nqn)) {
                // This may be a misspelt NQN in allow_hosts, which would admit that host without a key.
                problems.warn(
                        host.line(),
                        "host " + Text.quote(nqn) + " has a key that nothing asks for: name the host in a subsystem's"
                                + " allow_hosts, with the same spelling, or remove it");
                return;
            }
            host.error().ifPresent(error -> {
                String message = "host " + Text.quote(nqn) + " is kept out until a reload can use its key file: "
                        + error.cause();
                problems.warn(error.line(), message);
                keptOut.put(nqn, message);
            });
        });
        return keptOut;
    }

    private Optional<HostKeys.Builder> secret(
            TableReader table,
            String key,
            String what,
            TableReader.Parser<HostKeys.Builder> setter,
            KeyFiles files,
            List<KeyFileError> errors) {
        String fileKey = key + "_file";
        boolean inline = table.has(key);
        if (table.has(fileKey) && inline) {
            table.error(key, key + " and " + fileKey + " are both set: keep one");
        }
        return table.get(key, setter)
                .or(() -> table.get(fileKey, text -> {
                    try {
                        return setter.parse(files.key(source(what, text)));
                    } catch (IOException e) {
                        errors.add(new KeyFileError(table.line(fileKey), Failures.describe(e)));
                        return setter.parse(UnguessableKey.KEY);
                    }
                }));
    }
}
