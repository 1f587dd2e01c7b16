package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.selftest.SelftestReport.TargetFacts;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.initiator.internal.device.RemoteDevice.Connection;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * The namespace under test, as the first connection found it. Immutable.
 *
 * @param given the user's options
 */
record ScratchNamespace(Connection first, Geometry geometry, Options given) {
    /** Connects once, and neither reads nor writes. */
    static ScratchNamespace find(URI uri, Options given) throws IOException {
        try (BlockDevice device = BlockDevice.open(uri, withOneQueue(given).build())) {
            return new ScratchNamespace(((RemoteDevice) device).connection(), device.geometry(), given);
        }
    }

    /** They allow no reconnect, which would hide that a connection broke. */
    Options.Builder options() {
        return withOneQueue(given);
    }

    private static Options.Builder withOneQueue(Options given) {
        return given.toBuilder().ioQueues(1).controllerLossTimeout(Duration.ZERO);
    }

    /** Connects again. Only the first disk may be destroyed, so it fails if the address now leads to another. */
    BlockDevice open(Options options) throws IOException {
        RemoteDevice device = (RemoteDevice) BlockDevice.open(uri(), options);
        try {
            if (!identity(device.connection()).equals(identity(first))) {
                throw new IOException(uri() + " is no longer the disk on which the test began, so it is left alone");
            }
            return device;
        } catch (IOException | RuntimeException e) {
            try (device) {
                throw e;
            }
        }
    }

    URI uri() {
        return first.namespace().uri();
    }

    TargetFacts facts() {
        ControllerInfo controller = first.controller();
        return new TargetFacts(
                Text.printable(controller.model()),
                Text.printable(controller.firmware()),
                controller.version(),
                controller.maxTransferBytes(),
                controller.maxQueueEntries(),
                controller.inCapsuleBytes(),
                geometry.sizeBytes(),
                geometry.blockSize(),
                geometry.readOnly());
    }

    private static List<Object> identity(Connection connection) {
        NamespaceInfo namespace = connection.namespace();
        return List.of(
                connection.controller().serial(),
                namespace.uuid(),
                namespace.nguid(),
                namespace.eui64(),
                namespace.blockSize());
    }

    @Override
    public String toString() {
        NamespaceInfo namespace = first.namespace();
        Optional<String> id = namespace.uuid().map(uuid -> ", UUID " + uuid);
        return uri() + " (" + Text.bytes(geometry.sizeBytes()) + ", model "
                + Text.quote(first.controller().model()) + ", serial number "
                + Text.quote(first.controller().serial()) + id.orElse("") + ")";
    }
}
