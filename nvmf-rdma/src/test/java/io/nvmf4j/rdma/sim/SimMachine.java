package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.EventChannel;
import io.nvmf4j.rdma.verbs.Verbs;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;

/** One machine's RDMA stack on a {@link SimFabric}, as one process sees it: its devices and its ports. */
public final class SimMachine implements Verbs {
    public final Memlock memlock = new Memlock();

    final SimFabric fabric;
    final List<SimDevice> devices = new ArrayList<>();
    final List<SimId> listeners = new ArrayList<>();

    SimMachine(SimFabric fabric) {
        this.fabric = fabric;
    }

    /** The first device with an address of the target's family is the default route. */
    public SimDevice addDevice(String name, DeviceProfile profile, InetAddress... addresses) {
        SimDevice device = new SimDevice(this, name, profile, List.of(addresses));
        devices.add(device);
        fabric.plugIn(device);
        return device;
    }

    @Override
    public EventChannel openChannel() throws IOException {
        if (devices.isEmpty()) {
            throw new ErrnoException("rdma_create_event_channel", Errno.ENODEV);
        }
        requireNoReactor("rdma_create_event_channel");
        return fabric.opened(new Channel());
    }

    /** For a call that has no device yet. */
    void requireNoReactor(String function) {
        devices.forEach(device -> device.calls.requireNoReactor(function));
    }

    final class Channel implements EventChannel {
        final Queue<CmEvent> events = new ArrayDeque<>();
        int idCount;
        private final int fd = fabric.openDescriptor(() -> !events.isEmpty());

        @Override
        public int fd() {
            return fd;
        }

        @Override
        public SimId createId() {
            fabric.requireOpen(this);
            idCount++;
            return fabric.opened(new SimId(SimMachine.this, this));
        }

        /** librdmacm opens the device, or changes the queue pair's state, while it reads some events. */
        @Override
        public CmEvent next() {
            fabric.requireOpen(this);
            requireNoReactor("rdma_get_cm_event");
            SimDevice device =
                    events.isEmpty() ? null : ((SimId) events.element().id()).device;
            if (device != null) {
                device.calls.enter("rdma_get_cm_event");
                fabric.requireOpen(this);
            }
            CmEvent event = events.poll();
            if (event != null) {
                ((SimId) event.id()).claim();
            }
            return event;
        }

        @Override
        public void close() {
            SimFabric.require(idCount == 0, "a channel was closed before its ids");
            fabric.closed(this);
            fabric.closeDescriptor(fd);
        }
    }
}
