package io.nvmf4j.interop.sim.world;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;

/**
 * A host's real transport, except that responses are edited as they arrive.
 *
 * @param onSession is called for each attempt to connect
 */
public record EditingTransport(Transport real, Edit edit, Runnable onSession) implements Transport {
    private static final int VENDOR_OFFSET = 3072;

    /** Changes a slot's completion or data. */
    public interface Edit {
        void apply(int queueId, Slot slot);
    }

    /**
     * Edits Identify Controller. MDTS becomes 8 KiB, so that small transfers are split. For a foreign target the
     * vendor-specific area is cleared, so that the library does not recognise it.
     */
    public EditingTransport(Transport real, boolean foreign, Runnable onSession) {
        this(real, (queueId, slot) -> editIdentify(queueId, slot, foreign), onSession);
    }

    private static void editIdentify(int queueId, Slot slot, boolean foreign) {
        if (queueId == 0
                && slot.command.opcode() == Opcode.IDENTIFY
                && Admin.cns(slot.command) == Admin.CNS_CONTROLLER) {
            MemorySegment page = slot.data.slice();
            IdentifyController.MDTS.set(page, 1);
            if (foreign) {
                page.asSlice(VENDOR_OFFSET).fill((byte) 0);
            }
        }
    }

    @Override
    public TransportType type() {
        return real.type();
    }

    @Override
    public boolean pinsMemory() {
        return real.pinsMemory();
    }

    @Override
    public TargetCosts targetCosts(RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget) {
        return real.targetCosts(device, settings, budget);
    }

    @Override
    public long pinnedBytesPerHostQueue(int entries, LockedMemory budget) {
        return real.pinnedBytesPerHostQueue(entries, budget);
    }

    @Override
    public TransportListener listen(
            Platform platform, Reactor control, TransportListener.Settings settings, Acceptor acceptor)
            throws IOException {
        return real.listen(platform, control, settings, acceptor);
    }

    @Override
    public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
        onSession.run();
        return new Session(real.openSession(platform, control, settings), edit);
    }

    private record Session(HostSession real, Edit edit) implements HostSession {
        @Override
        public CompletableFuture<Void> connect(QueueSettings settings, Reactor owner, HostQueue.Handler handler) {
            return real.connect(settings, owner, new Editor(handler, settings.queueId(), edit));
        }

        @Override
        public CompletableFuture<Void> register(Region region) {
            return real.register(region);
        }

        @Override
        public CompletableFuture<Void> registerReadOnly(Region region) {
            return real.registerReadOnly(region);
        }

        @Override
        public CompletableFuture<Void> unregister(Region region) {
            return real.unregister(region);
        }

        @Override
        public void watchPort(PortListener listener) {
            real.watchPort(listener);
        }

        @Override
        public CompletableFuture<Void> close() {
            return real.close();
        }
    }

    private record Editor(HostQueue.Handler real, int queueId, Edit edit) implements HostQueue.Handler {
        @Override
        public void onOpened(HostQueue queue) {
            real.onOpened(queue);
        }

        @Override
        public void onResponse(Slot slot) {
            edit.apply(queueId, slot);
            real.onResponse(slot);
        }

        @Override
        public void onDisconnected(String reason, DisconnectKind kind) {
            real.onDisconnected(reason, kind);
        }

        @Override
        public void onDrained() {
            real.onDrained();
        }
    }
}
