package io.nvmf4j.interop.sim.scale;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.interop.sim.storage.BulkBackend;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.proto.nvm.Io;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** One of the {@link LightHosts}. It sets its controller up as Linux does, and one refused queue fails the run. */
final class LightHost {
    /** Linux's default. */
    private static final int IO_QUEUE_ENTRIES = 128;

    /** Longer than a run, so that it need send no Keep Alive. */
    private static final int KEEP_ALIVE_MILLIS = 120_000;

    private final World world;
    private final LightHosts all;
    private final int number;
    private final String subsystemNqn;
    private final MemorySegment data;
    private final List<LightHosts.Queue> queues = new ArrayList<>();
    private int controllerId = ConnectData.ANY_CONTROLLER;
    private int entries;
    private int granted;

    LightHost(World world, LightHosts all, int number, String subsystemNqn) {
        this.world = world;
        this.all = all;
        this.number = number;
        this.subsystemNqn = subsystemNqn;
        this.data = Libc.MEMORY.asSlice(all.dataAddress(number), LightHosts.DATA_BYTES);
    }

    int granted() {
        return granted;
    }

    /** The size of its I/O queues. */
    int entries() {
        return entries;
    }

    /** Asks for this many I/O queues, and connects each one that it is granted. */
    CompletableFuture<?> open(int wanted) {
        int enabled = Property.CC_ENTRY_SIZES | Property.CC_ENABLE;
        return connect(Fabrics.ADMIN_QUEUE_ENTRIES)
                .thenCompose(id -> {
                    controllerId = id.intValue() & 0xFFFF;
                    return ask(Fabrics.propertyGet(new Command(), Property.CAP));
                })
                .thenCompose(capabilities -> {
                    entries = Math.min(IO_QUEUE_ENTRIES, (capabilities.intValue() & 0xFFFF) + 1);
                    return ask(Fabrics.propertySet(new Command(), Property.CC, enabled));
                })
                .thenCompose(_ ->
                        ask(Admin.setFeature(new Command(), Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(wanted))))
                .thenCompose(result -> {
                    granted = Math.min(wanted, Admin.decodeQueueCount(result.intValue()));
                    return connectIoQueues();
                });
    }

    /** Reads on each I/O queue, and then writes on the last. The disk checks what is written. */
    CompletableFuture<?> transfer() {
        CompletableFuture<?> steps = CompletableFuture.completedFuture(null);
        for (LightHosts.Queue queue : queues.subList(1, queues.size())) {
            steps = steps.thenCompose(_ -> transfer(queue, Opcode.READ));
        }
        return steps.thenCompose(_ -> transfer(queues.getLast(), Opcode.WRITE));
    }

    void close() throws IOException {
        for (LightHosts.Queue queue : queues.reversed()) {
            queue.close();
        }
    }

    private CompletableFuture<Long> connectIoQueues() {
        return connect(entries)
                .thenCompose(result ->
                        queues.size() > granted ? CompletableFuture.completedFuture(result) : connectIoQueues());
    }

    private CompletableFuture<Long> connect(int queueEntries) {
        int queueId = queues.size();
        var request = new RdmaPrivateData.Request(queueId, queueEntries, queueEntries, queueId == 0 ? 0 : controllerId);
        return all.connect(number, request).thenCompose(queue -> {
            queues.add(queue);
            data.fill((byte) 0);
            new ConnectData(new UUID(1, number), controllerId, subsystemNqn, "nqn.2026-12.org.example:host" + number)
                    .writeTo(data);
            int keepAliveMillis = queueId == 0 ? KEEP_ALIVE_MILLIS : 0;
            return queue.send(
                    Fabrics.connect(new Command(), queueId, queueEntries, keepAliveMillis, true), ConnectData.BYTES);
        });
    }

    private CompletableFuture<Long> ask(Command command) {
        return queues.getFirst().send(command, 0);
    }

    private CompletableFuture<Void> transfer(LightHosts.Queue queue, int opcode) {
        long offset = world.random.nextLong(BulkBackend.SIZE_BYTES / data.byteSize()) * data.byteSize();
        BulkBackend.stamp(data, opcode == Opcode.WRITE ? offset : -1);
        Command command = Io.blocks(new Command(), opcode, 1, offset / 512, LightHosts.DATA_BYTES / 512, false);
        return queue.send(command, LightHosts.DATA_BYTES).thenRun(() -> {
            if (!BulkBackend.isStamped(data, offset)) {
                world.fail("misplaced data: " + queue + " read other data at " + offset);
            }
        });
    }
}
