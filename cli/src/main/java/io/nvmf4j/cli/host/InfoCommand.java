package io.nvmf4j.cli.host;

import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.DeviceAddress;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Describes a controller and its namespaces, on the main thread. */
@Command(
        name = "info",
        header = "Describe a controller and its namespaces.",
        description = "Connects an admin queue, and prints what Identify says of the controller and of every namespace,"
                + " or of the one that the address names. It reads and writes no data.")
public final class InfoCommand extends Subcommand {
    @Parameters(paramLabel = "URI", arity = "0..1", description = "The subsystem: " + DeviceAddress.URI_HELP)
    private @Nullable String uri;

    @Mixin
    private DeviceAddress address = new DeviceAddress();

    @Mixin
    private HostOptions host = new HostOptions();

    @Option(
            names = "--json",
            order = 900,
            description = "Print JSON, which adds the raw fields under the names of nvme-cli's id-ctrl and id-ns.")
    private boolean json;

    public InfoCommand(Console console) {
        super(console);
    }

    @Override
    public int run() throws IOException {
        ControllerInfo controller = Discovery.describe(
                address.resolve(uri), host.applyTo(Options.builder()).build());
        if (json) {
            toJson(controller).print(console.out());
        } else {
            print(controller);
            controller.namespaces().forEach(this::print);
        }
        return ExitStatus.OK;
    }

    private void print(ControllerInfo controller) {
        console.out().println("controller " + controller.controllerId() + " at " + controller.uri());
        row("subsystem", controller.subsystemNqn());
        row("model", controller.model());
        row("serial number", controller.serial());
        row("firmware", controller.firmware());
        row("NVMe version", controller.version());
        row(
                "largest transfer",
                controller.maxTransferBytes() == 0 ? "no limit" : Text.bytes(controller.maxTransferBytes()));
        row("queue entries", controller.maxQueueEntries());
        row("in-capsule data", Text.bytes(controller.inCapsuleBytes()));
        row("write cache", controller.volatileWriteCache() ? "volatile" : "none");
        List<String> features = new ArrayList<>();
        if (controller.supportsDiscard()) {
            features.add("discard");
        }
        if (controller.supportsWriteZeroes()) {
            features.add("write zeroes");
        }
        if (controller.reportsAna()) {
            features.add("ANA");
        }
        row("features", features.isEmpty() ? "none" : String.join(", ", features));
        row("namespaces", controller.namespaces().size());
    }

    private void print(NamespaceInfo namespace) {
        console.out().println("namespace " + Integer.toUnsignedString(namespace.nsid()) + " at " + namespace.uri());
        row(
                "size",
                Text.bytes(namespace.sizeBytes()) + " (" + namespace.blockCount() + " blocks of "
                        + namespace.blockSize() + " bytes)");
        if (namespace.metadataBytes() > 0) {
            row("metadata", namespace.metadataBytes() + " bytes a block");
        }
        row("access", (namespace.readOnly() ? "read-only" : "read-write") + (namespace.shared() ? ", shared" : ""));
        namespace.uuid().ifPresent(uuid -> row("UUID", uuid));
        namespace.nguid().ifPresent(nguid -> row("NGUID", nguid));
        namespace.eui64().ifPresent(eui64 -> row("EUI-64", eui64));
        namespace.anaState().ifPresent(state -> row("ANA", state + ", group " + namespace.anaGroup()));
    }

    private void row(String label, Object value) {
        console.out().println(String.format(Locale.ROOT, "  %-17s %s", label, Text.printable(value.toString())));
    }

    private static Json toJson(ControllerInfo controller) {
        Json json = new Json()
                .put("uri", controller.uri())
                .put("subnqn", controller.subsystemNqn())
                .put("sn", controller.serial())
                .put("mn", controller.model())
                .put("fr", controller.firmware())
                .put("version", controller.version())
                .put("max_transfer_bytes", controller.maxTransferBytes())
                .put("max_queue_entries", controller.maxQueueEntries())
                .put("in_capsule_bytes", controller.inCapsuleBytes())
                .put("volatile_write_cache", controller.volatileWriteCache())
                .put("supports_discard", controller.supportsDiscard())
                .put("supports_write_zeroes", controller.supportsWriteZeroes())
                .put("reports_ana", controller.reportsAna());
        controller.fields().forEach(json::put);
        return json.put(
                "namespaces",
                controller.namespaces().stream().map(InfoCommand::toJson).toList());
    }

    private static Json toJson(NamespaceInfo namespace) {
        Json json = new Json()
                .put("nsid", Integer.toUnsignedLong(namespace.nsid()))
                .put("uri", namespace.uri())
                .put("size_bytes", namespace.sizeBytes())
                .put("block_size", namespace.blockSize())
                .put("metadata_bytes", namespace.metadataBytes())
                .put("read_only", namespace.readOnly())
                .put("shared", namespace.shared())
                .put("uuid", namespace.uuid())
                .put("nguid", namespace.nguid())
                .put("eui64", namespace.eui64())
                .put("ana_state", namespace.anaState());
        namespace.fields().forEach(json::put);
        return json;
    }
}
