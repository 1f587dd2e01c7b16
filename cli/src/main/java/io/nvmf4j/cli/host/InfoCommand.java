package io.nvmf4j.cli.host;

import static java.util.stream.Collectors.joining;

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
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** Prints the Identify data of a controller and its namespaces. */
@Command(
        name = "info",
        header = "Describe a controller and its namespaces.",
        description = "Connects an admin queue, and prints what Identify says of the controller and of every"
                + " namespace, or of the one that the address names. It reads and writes no data. The JSON adds the"
                + " raw fields, under the names of nvme-cli's id-ctrl and id-ns.")
public final class InfoCommand extends Subcommand {
    @Parameters(paramLabel = "URI", arity = "0..1", description = "The subsystem: " + DeviceAddress.URI_HELP)
    private @Nullable String uri;

    @Mixin
    private DeviceAddress address = new DeviceAddress();

    @Mixin
    private HostOptions host = new HostOptions();

    @Override
    protected int run() throws IOException {
        ControllerInfo controller = Discovery.describe(
                address.resolve(uri), host.applyTo(Options.builder()).build());
        if (json) {
            Json.print(toJson(controller), console.out());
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
        String features = Stream.of(
                        controller.supportsDiscard() ? "discard" : "",
                        controller.supportsWriteZeroes() ? "write zeroes" : "",
                        controller.reportsAna() ? "ANA" : "")
                .filter(feature -> !feature.isEmpty())
                .collect(joining(", "));
        row("features", features.isEmpty() ? "none" : features);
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
        printLine("  %-17s %s", label, Text.printable(value.toString()));
    }

    private record ControllerJson(
            URI uri,
            String subnqn,
            String sn,
            String mn,
            String fr,
            String version,
            long maxTransferBytes,
            int maxQueueEntries,
            int inCapsuleBytes,
            boolean volatileWriteCache,
            boolean supportsDiscard,
            boolean supportsWriteZeroes,
            boolean reportsAna,
            @Json.Inline Map<String, Long> identifyFields,
            List<NamespaceJson> namespaces)
            implements Json.Document {}

    private record NamespaceJson(
            long nsid,
            URI uri,
            long sizeBytes,
            int blockSize,
            int metadataBytes,
            boolean readOnly,
            boolean shared,
            Optional<UUID> uuid,
            Optional<String> nguid,
            Optional<String> eui64,
            Optional<String> anaState,
            @Json.Inline Map<String, Long> identifyFields) {}

    private static ControllerJson toJson(ControllerInfo controller) {
        return new ControllerJson(
                controller.uri(),
                controller.subsystemNqn(),
                controller.serial(),
                controller.model(),
                controller.firmware(),
                controller.version(),
                controller.maxTransferBytes(),
                controller.maxQueueEntries(),
                controller.inCapsuleBytes(),
                controller.volatileWriteCache(),
                controller.supportsDiscard(),
                controller.supportsWriteZeroes(),
                controller.reportsAna(),
                controller.fields(),
                controller.namespaces().stream().map(InfoCommand::toJson).toList());
    }

    private static NamespaceJson toJson(NamespaceInfo namespace) {
        return new NamespaceJson(
                Integer.toUnsignedLong(namespace.nsid()),
                namespace.uri(),
                namespace.sizeBytes(),
                namespace.blockSize(),
                namespace.metadataBytes(),
                namespace.readOnly(),
                namespace.shared(),
                namespace.uuid(),
                namespace.nguid(),
                namespace.eui64(),
                namespace.anaState(),
                namespace.fields());
    }
}
