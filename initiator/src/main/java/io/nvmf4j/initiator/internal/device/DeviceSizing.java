package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToLongFunction;

/**
 * How many queues and how much bounce memory a device uses. Each path that pins memory pins all of it again. Under a
 * small memlock limit, most is left to the user's buffers and to other devices.
 */
record DeviceSizing(int queueCount, int queueEntries, int bounceBytes) {
    private static final int MAX_BOUNCE_BYTES = 8 << 20;
    private static final int MIN_ENTRIES = 16;

    static DeviceSizing choose(MultipathNamespace multipath) throws IOException {
        List<Transport> pinning = new ArrayList<>();
        for (NvmeUri address : multipath.addresses) {
            pinning.add(multipath.platform.transport(address.endpoint().transport()));
        }
        pinning.removeIf(transport -> !transport.pinsMemory());
        Options options = multipath.options;
        LockedMemory budget = multipath.platform.lockedMemory();
        DeviceSizing wanted = new DeviceSizing(options.ioQueues(), options.queueSize(), MAX_BOUNCE_BYTES);
        DeviceSizing sizing = pinning.isEmpty() ? wanted : fit(multipath, pinning, budget);
        boolean reduced = !sizing.equals(wanted);
        String reason = reduced ? ", to fit the memlock limit of " + Text.bytes(budget.limitBytes()) : "";
        MultipathNamespace.LOG.log(
                reduced ? Level.INFO : Level.DEBUG, () -> multipath.name() + ": using " + sizing + reason);
        return sizing;
    }

    /** The queues get a quarter of the budget, and the bounce memory an eighth. Queues get shorter before they get fewer. */
    private static DeviceSizing fit(MultipathNamespace multipath, List<Transport> pinning, LockedMemory budget) {
        Options options = multipath.options;
        long availableBytes = budget.availableBytes();
        IntToLongFunction fitting = entries -> {
            long payloadBytes = budget.wholePages(IoChannel.payloadBytes(multipath.addresses.size(), entries));
            return availableBytes
                    / 4
                    / pinning.stream()
                            .mapToLong(transport -> payloadBytes + transport.pinnedBytesPerHostQueue(entries, budget))
                            .sum();
        };
        int fewestEntries = Math.min(MIN_ENTRIES, options.queueSize());
        int queueCount = Math.clamp(fitting.applyAsLong(fewestEntries), 1, options.ioQueues());
        int entries = options.queueSize();
        while (entries > fewestEntries && fitting.applyAsLong(entries) < queueCount) {
            entries = Math.max(Integer.highestOneBit(entries - 1), fewestEntries);
        }
        int bounceBytes =
                Math.clamp(availableBytes / 8 / pinning.size(), BounceBufferPool.UNIT_BYTES, MAX_BOUNCE_BYTES);
        return new DeviceSizing(queueCount, entries, bounceBytes - bounceBytes % BounceBufferPool.UNIT_BYTES);
    }

    @Override
    public String toString() {
        return queueCount + (queueCount == 1 ? " I/O queue of " : " I/O queues of ") + queueEntries + " entries, and "
                + Text.bytes(bounceBytes) + " for copying";
    }
}
