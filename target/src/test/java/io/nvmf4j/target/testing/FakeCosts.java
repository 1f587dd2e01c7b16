package io.nvmf4j.target.testing;

import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.TransportDevice;

/** A device that pins each reactor's pool, and so many bytes for each entry of a queue. */
public record FakeCosts(int bytesPerEntry, int maxQueues, int entries, boolean takesInCapsuleData)
        implements TargetCosts {
    public static final int BYTES_PER_ENTRY = 4096 + 128;
    public static final FakeCosts UNLIMITED =
            new FakeCosts(BYTES_PER_ENTRY, Integer.MAX_VALUE, Integer.MAX_VALUE, true);

    public static TransportDevice device(String name, int maxQueues) {
        return new TransportDevice(name, -1, new FakeCosts(BYTES_PER_ENTRY, maxQueues, Integer.MAX_VALUE, true));
    }

    @Override
    public Memory ofQueue(int queueEntries, long poolBytes, int inCapsuleBytes) {
        long bytes = (long) queueEntries * bytesPerEntry;
        return new Memory(bytes, bytes);
    }

    @Override
    public Memory ofReactor(long poolBytes, int inCapsuleBytes) {
        return new Memory(poolBytes, 0);
    }

    @Override
    public int maxEntries(long poolBytes, int inCapsuleBytes) {
        return entries;
    }
}
