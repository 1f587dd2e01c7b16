package io.nvmf4j.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.Opcode;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import org.junit.jupiter.api.Test;

/** The data path of both ends on the kernel's sockets, under handlers that allocate nothing themselves. */
class AllocationTest {
    private static final int SLOTS = 8;
    private static final int LARGE_BYTES = 40_000;
    private static final int ROUND_COMMANDS = 5000;

    @Test
    void commandsAllocateNothingEvenWithDigests() throws IOException {
        try (Rig rig = Rig.real(Rig.ANY_PORT)) {
            Server server = new Server(rig, rig.allocate(Rig.MAX_BYTES * 32L));
            Client client = new Client(rig.allocate((long) Rig.MAX_BYTES * SLOTS));
            TransportListener listener =
                    rig.transport.listen(null, rig.control, TransportListener.Settings.of(Rig.ANY_PORT), server);
            HostSession session = rig.transport.openSession(null, rig.control, Rig.settings(listener.address(), 3));
            var connected = session.connect(
                    new HostSession.QueueSettings(1, SLOTS + 1, 1, Rig.IN_CAPSULE_BYTES, Rig.TIMEOUT),
                    rig.hostSide,
                    client);
            rig.until(() -> client.responses > 0 || connected.isCompletedExceptionally());
            connected.join();

            // The JDK makes an object for each call that captures errno, until the call is compiled. That soon ends on
            // the data path, but not for the reactor's epoll_wait once a millisecond: hence under a byte a command.
            ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
            long allocatedBytes = Long.MAX_VALUE;
            for (int round = 0; round < 400 && allocatedBytes >= ROUND_COMMANDS; round++) {
                long before = threads.getCurrentThreadAllocatedBytes();
                for (int goal = client.responses + ROUND_COMMANDS; client.responses < goal && !client.drained; ) {
                    rig.hostSide.turn();
                    rig.targetSide.turn();
                }
                allocatedBytes = threads.getCurrentThreadAllocatedBytes() - before;
            }
            assertThat(client.drained).isFalse();
            assertThat(client.failures).isZero();
            assertThat(allocatedBytes).isLessThan(ROUND_COMMANDS);

            session.close().join();
            rig.until(() -> client.drained && server.drained);
            listener.close().join();
        }
    }

    /** Keeps small and large reads and writes going. */
    private static final class Client implements HostQueue.Handler {
        private final Region memory;
        private HostQueue queue;
        private int responses;
        private int failures;
        private boolean drained;

        Client(Region memory) {
            this.memory = memory;
        }

        @Override
        public void onOpened(HostQueue opened) {
            queue = opened;
            for (int i = 0; i < SLOTS; i++) {
                Slot slot = queue.slot(i);
                slot.command.reset(i % 2 == 0 ? Opcode.READ : Opcode.WRITE, 1);
                slot.data.set(memory, (long) i * Rig.MAX_BYTES, i < 2 ? LARGE_BYTES : 4096);
                queue.send(slot);
            }
        }

        @Override
        public void onResponse(Slot slot) {
            responses++;
            failures += slot.completion.status() == 0 ? 0 : 1;
            queue.send(slot);
        }

        @Override
        public void onDisconnected(String reason, DisconnectKind kind) {}

        @Override
        public void onDrained() {
            drained = true;
            queue.destroy();
        }
    }

    private static final class Server implements Acceptor, TargetQueue.Handler {
        private final Rig rig;
        private final Region pool;
        private TargetQueue queue;
        private boolean drained;

        Server(Rig rig, Region pool) {
            this.rig = rig;
            this.pool = pool;
        }

        @Override
        public Decision admit(Request request) {
            return new Admitted(
                    rig.targetSide, pool, request.entries(), Rig.IN_CAPSULE_BYTES, new RdmaCounters(), this);
        }

        @Override
        public void onOpened(TargetQueue opened) {
            queue = opened;
        }

        @Override
        public void onCommand(Slot slot) {
            if (!slot.data.isEmpty()) {
                onFetched(slot);
                return;
            }
            slot.data.set(pool, (long) slot.index * Rig.MAX_BYTES, slot.describedBytes);
            if (slot.command.sendsData()) {
                queue.fetch(slot);
            } else {
                onFetched(slot);
            }
        }

        @Override
        public void onFetched(Slot slot) {
            slot.completion.set(0, 0, 1, slot.command.id(), slot.transportStatus);
            queue.respond(slot, !slot.command.sendsData());
        }

        @Override
        public void onSent(Slot slot) {}

        @Override
        public void onDisconnected(String reason, DisconnectKind kind) {}

        @Override
        public void onDrained() {
            drained = true;
            queue.destroy().join();
        }

        @Override
        public void onOpenFailed(String reason) {
            throw new AssertionError(reason);
        }

        @Override
        public void onRejected(InetSocketAddress remote, String reason) {
            throw new AssertionError(reason);
        }

        @Override
        public void onListenerLost(String reason) {
            throw new AssertionError(reason);
        }
    }
}
