package io.nvmf4j.cli.host;

import io.nvmf4j.cli.host.DiscoveryConf.DiscoveryService;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.AddressOptions;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.Addresses;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Prints the discovery log page of one or more discovery services. */
@Command(
        name = "discover",
        header = "List the subsystems that a target offers.",
        description = "Prints the discovery log, one entry to a line, with a URI that the other commands take."
                + " Referrals are listed, not followed. With no address, it asks every service in nvme-cli's"
                + " discovery.conf, and fails if any of them does. The JSON uses nvme-cli's field names.")
public final class DiscoverCommand extends Subcommand {
    private static final Logger LOG = System.getLogger(DiscoverCommand.class.getName());
    private static final String SYSTEM_CONF = "/etc/nvme/discovery.conf";

    @Parameters(
            paramLabel = "URI",
            arity = "0..1",
            description = "The discovery service: nvme+rdma://HOST[:PORT], nvme+tcp://HOST[:PORT] or SPDK's transport"
                    + " id.")
    private @Nullable String uri;

    @Option(
            names = "--discovery-conf",
            paramLabel = "FILE",
            description = "Ask the services in this file, which has nvme-cli's flags for one on each line. With no"
                    + " address, the default is " + SYSTEM_CONF + ".")
    private @Nullable Path conf;

    @Mixin
    private AddressOptions address = new AddressOptions();

    @Option(
            names = {"-n", "--nqn"},
            paramLabel = "NQN",
            description = "In place of a URI: the discovery service's NQN, if it is not the well-known one.")
    private @Nullable String nqn;

    @Mixin
    private HostOptions host = new HostOptions();

    @Override
    protected int run() throws IOException {
        List<DiscoveryService> services = services();
        List<EntryJson> records = new ArrayList<>();
        int failures = 0;
        for (DiscoveryService service : services) {
            try {
                List<DiscoveryEntry> entries = Discovery.list(service.uri(), service.options());
                entries.forEach(entry -> records.add(toJson(service.uri(), entry)));
                if (!json) {
                    entries.forEach(this::print);
                }
                if (entries.stream().noneMatch(entry -> entry.kind() == DiscoveryEntry.Kind.SUBSYSTEM)) {
                    LOG.log(
                            Level.INFO,
                            service.uri() + " offers no subsystem to "
                                    + service.options().hostNqn()
                                    + ": if it should, allow that host on the target, or give --hostnqn");
                }
            } catch (IOException e) {
                if (services.size() == 1) {
                    throw e;
                }
                LOG.log(Level.ERROR, Failures.describe(e), e);
                failures++;
            }
        }
        if (json) {
            Json.print(new LogJson(records), console.out());
        }
        return failures == 0 ? ExitStatus.OK : ExitStatus.FAILED;
    }

    private List<DiscoveryService> services() {
        boolean inFlags = address.given() || nqn != null;
        if ((uri != null ? 1 : 0) + (inFlags ? 1 : 0) + (conf != null ? 1 : 0) > 1) {
            throw new IllegalArgumentException("give the address once: as a URI, in flags, or in --discovery-conf");
        }
        if (uri == null && !inFlags) {
            return DiscoveryConf.read(conf != null ? conf : Path.of(SYSTEM_CONF), host);
        }
        return List.of(new DiscoveryService(
                uri != null ? Addresses.parse(uri) : address.uri(nqn, 0),
                host.applyTo(Options.builder()).build()));
    }

    private void print(DiscoveryEntry entry) {
        String kind = switch (entry.kind()) {
            case SUBSYSTEM -> "subsystem";
            case REFERRAL -> "referral";
            case CURRENT_DISCOVERY -> "discovery";
            case UNKNOWN -> "unknown";
        };
        String where = entry.uri()
                .map(URI::toString)
                .orElse("trtype:" + entry.transport() + " traddr:" + entry.address() + " trsvcid:" + entry.service()
                        + " subnqn:" + entry.nqn());
        printLine("%-9s  port %-3d  %s", kind, entry.portId(), Text.printable(where));
    }

    private record LogJson(List<EntryJson> records) implements Json.Document {}

    private record EntryJson(
            String trtype,
            String adrfam,
            String subtype,
            int portid,
            String trsvcid,
            String subnqn,
            String traddr,
            Optional<URI> uri,
            URI listedBy) {}

    private static EntryJson toJson(URI service, DiscoveryEntry entry) {
        String subtype = switch (entry.kind()) {
            case SUBSYSTEM -> "nvme subsystem";
            case REFERRAL -> "discovery subsystem referral";
            case CURRENT_DISCOVERY -> "current discovery subsystem";
            case UNKNOWN -> "unrecognized";
        };
        return new EntryJson(
                entry.transport(),
                entry.addressFamily(),
                subtype,
                entry.portId(),
                entry.service(),
                entry.nqn(),
                entry.address(),
                entry.uri(),
                service);
    }
}
