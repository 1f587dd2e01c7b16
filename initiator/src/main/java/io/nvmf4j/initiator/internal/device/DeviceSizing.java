package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.lang.System.Logger.Level;

/**
 * How many queues and how much bounce memory a device uses. Each path that pins memory pins all of it again. Under a
 * small memlock limit, most is left to the user's buffers and to other devices.
 */
record DeviceSizing(int queueCount, int queueEntries, int bounceBytes) {
    private static final int MAX_BOUNCE_BYTES = 8 << 20;
    private static final int MIN_ENTRIES = 16;

    /** About what a queue pins for each entry: a capsule, a response and the device's work requests. */
    private static final int PINNED_BYTES_PER_ENTRY = 512;

    static DeviceSizing choose(MultipathNamespace multipath) throws IOException {
        int pinningPaths = 0;
        for (NvmeUri address : multipath.addresses) {
            if (multipath.platform.transport(address.endpoint().transport()).pinsMemory()) {
                pinningPaths++;
            }
        }
        Options options = multipath.options;
        LockedMemory budget = multipath.platform.lockedMemory();
        DeviceSizing wanted = new DeviceSizing(options.ioQueues(), options.queueSize(), MAX_BOUNCE_BYTES);
        DeviceSizing sizing = pinningPaths == 0 ? wanted : fit(options, pinningPaths, budget);
        boolean reduced = !sizing.equals(wanted);
        String reason = reduced ? ", to fit the memlock limit of " + Text.bytes(budget.limitBytes()) : "";
        MultipathNamespace.LOG.log(
                reduced ? Level.INFO : Level.DEBUG, () -> multipath.name() + ": using " + sizing + reason);
        return sizing;
    }

    private static DeviceSizing fit(Options options, int pinningPaths, LockedMemory budget) {

        long shareBytes = budget.availableBytes() / 8 / pinningPaths;
        long fittingEntries = shareBytes / options.ioQueues() / PINNED_BYTES_PER_ENTRY;
        int entries = Math.clamp(fittingEntries, Math.min(MIN_ENTRIES, options.queueSize()), options.queueSize());
        long queueBytes = Region.wholePages((long) entries * PINNED_BYTES_PER_ENTRY);
        int queueCount = Math.clamp(shareBytes / queueBytes, 1, options.ioQueues());
        int bounceBytes = Math.clamp(shareBytes, BounceBufferPool.UNIT_BYTES, MAX_BOUNCE_BYTES);
        return new DeviceSizing(queueCount, entries, bounceBytes - bounceBytes % BounceBufferPool.UNIT_BYTES);
    }

    @Override
    public String toString() {
        return queueCount + (queueCount == 1 ? " I/O queue of " : " I/O queues of ") + queueEntries + " entries, and "
                + Text.bytes(bounceBytes) + " for copying";
    }
}
