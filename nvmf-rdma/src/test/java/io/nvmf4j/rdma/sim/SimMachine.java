package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.EventChannel;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.Verbs;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.stream.Stream;

/** One machine's RDMA stack on a {@link SimFabric}: its devices and its ports. */
public final class SimMachine implements Verbs {
    final SimFabric fabric;

    SimMachine(SimFabric fabric) {
        this.fabric = fabric;
    }

    /** The first device with an address of the target's family is the default route. */
    public SimDevice addDevice(String name, RdmaDevice.Limits limits, InetAddress... addresses) {
        SimDevice device = new SimDevice(this, name, limits, List.of(addresses));
        fabric.devices.add(device);
        return device;
    }

    @Override
    public EventChannel openChannel() throws IOException {
        if (devices().findAny().isEmpty()) {
            throw new ErrnoException("rdma_create_event_channel", Errno.ENODEV);
        }
        return fabric.opened(new Channel());
    }

    Stream<SimDevice> devices() {
        return fabric.devices.stream().filter(device -> device.machine == this);
    }

    final class Channel implements EventChannel {
        final Queue<CmEvent> events = new ArrayDeque<>();
        private final int fd = fabric.openDescriptor(() -> !events.isEmpty());

        @Override
        public int fd() {
            return fd;
        }

        @Override
        public SimId createId() {
            fabric.requireOpen(this);
            SimId id = fabric.opened(new SimId(SimMachine.this, this));
            fabric.ids.add(id);
            return id;
        }

        @Override
        public CmEvent next() {
            fabric.requireOpen(this);
            CmEvent event = events.poll();
            if (event != null) {
                ((SimId) event.id()).unclaimedBy = null;
            }
            return event;
        }

        @Override
        public void close() {
            SimFabric.require(
                    fabric.ids.stream().noneMatch(id -> id.channel == this), "a channel was closed before its ids");
            fabric.closed(this);
            fabric.closeDescriptor(fd);
        }
    }
}
