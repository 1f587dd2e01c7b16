package io.nvmf4j.cli.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.cli.options.AddressOptions;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.InputStream;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

/** Reads nvme-cli's discovery.conf, where each line holds the flags of one {@code nvme discover}. */
public final class DiscoveryConf {
    private static final Logger LOG = System.getLogger(DiscoveryConf.class.getName());

    /** nvme-cli's default for a TCP line without a port. */
    private static final int TCP_DISCOVERY_PORT = 8009;

    private static final int MAX_BYTES = 1 << 20;

    private DiscoveryConf() {}

    public record DiscoveryService(URI uri, Options options) {}

    /** The command line's options are the defaults for each line. */
    public static List<DiscoveryService> read(Path file, HostOptions defaults) {
        List<String> lines;
        try (InputStream in = Files.newInputStream(file)) {
            byte[] content = in.readNBytes(MAX_BYTES + 1);
            if (content.length > MAX_BYTES) {
                throw new IllegalArgumentException(
                        file + " is larger than 1 MiB, so it is no discovery.conf: check its path");
            }
            lines = new String(content, UTF_8).lines().toList();
        } catch (IOException e) {
            throw new IllegalArgumentException(
                    "no address was given, and " + file + " cannot be read (" + Failures.describe(e)
                            + "): give a URI such as nvme+tcp://HOST",
                    e);
        }
        List<DiscoveryService> services = new ArrayList<>();
        for (int i = 0; i < lines.size(); i++) {
            String text = lines.get(i).replaceFirst("(^|\\s)#.*", "").strip();
            String where = file + ":" + (i + 1) + ": ";
            try {
                DiscoveryService service = text.isEmpty() ? null : parse(text, where, defaults);
                if (service != null) {
                    services.add(service);
                }
            } catch (ParameterException | IllegalArgumentException e) {
                throw new IllegalArgumentException(where + e.getMessage(), e);
            }
        }
        if (services.isEmpty()) {
            throw new IllegalArgumentException("no address was given, and " + file
                    + " lists no usable RDMA or TCP service: give a URI such as nvme+tcp://HOST");
        }
        return services;
    }

    private static @Nullable DiscoveryService parse(String text, String where, HostOptions defaults) {
        Line line = new Line();
        List<String> unknown = new CommandLine(line)
                        .setExpandAtFiles(false)
                        .setUnmatchedArgumentsAllowed(true)
                        .setOverwrittenOptionsAllowed(true)
                        .parseArgs(text.split("\\s+", -1))
                        .unmatched()
                        .stream()
                        // Keep only the names of the flags, because a value may be a secret.
                        .filter(word -> word.startsWith("-"))
                        .map(word -> word.startsWith("--")
                                ? word.replaceFirst("=.*", "")
                                : word.substring(0, Math.min(2, word.length())))
                        .toList();
        String transport = String.valueOf(line.address.transport);
        if (transport.matches("(?i)fc|loop")) {
            LOG.log(Level.WARNING, where + "skipped, since nvmf4j has no " + transport + " transport");
            return null;
        }
        if (unknown.stream().anyMatch(flag -> flag.matches("--(tls|concat|keyring).*"))) {
            LOG.log(Level.WARNING, where + "skipped, since nvmf4j has no TLS");
            return null;
        }
        if (!unknown.isEmpty()) {
            LOG.log(Level.WARNING, where + "ignoring " + Text.printable(String.join(" ", unknown)));
        }
        if (line.address.port == null && transport.equalsIgnoreCase("tcp")) {
            line.address.port = TCP_DISCOVERY_PORT;
        }
        return new DiscoveryService(
                line.address.uri(line.nqn, 0),
                line.host.applyTo(defaults.applyTo(Options.builder())).build());
    }

    private static final class Line {
        @Mixin
        AddressOptions address = new AddressOptions();

        @Mixin
        HostOptions host = new HostOptions();

        @Option(names = {"-n", "--nqn"})
        @Nullable
        String nqn;
    }
}
