package io.nvmf4j.tcp.sim;

import io.nvmf4j.core.reactor.Selector;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A level-triggered selector over simulated descriptors. It never waits, because the simulator advances time. */
final class SimSelector implements Selector {
    private final Map<Integer, SimNetwork.Descriptor> descriptors;
    private final Map<Integer, SimWatch> watches = new LinkedHashMap<>();
    private List<SimWatch> ready = List.of();

    SimSelector(Map<Integer, SimNetwork.Descriptor> descriptors) {
        this.descriptors = descriptors;
    }

    @Override
    public Watch watch(int fd, Ready handler) {
        SimWatch watch = new SimWatch(fd, handler);
        if (!descriptors.containsKey(fd) || watches.put(fd, watch) != null) {
            throw new AssertionError("descriptor " + fd + " is closed or already watched");
        }
        return watch;
    }

    @Override
    public int await(long timeoutNanos) {
        ready = watches.values().stream()
                .filter(watch -> watch.isReadable() || watch.isWritable())
                .toList();
        return ready.size();
    }

    @Override
    public void dispatch() {
        for (SimWatch watch : ready) {
            if (watches.containsKey(watch.fd)) {
                watch.handler.onReady(watch.isReadable(), watch.isWritable());
            }
        }
    }

    @Override
    public void wake() {}

    @Override
    public int fd() {
        return -1;
    }

    @Override
    public void close() {
        watches.clear();
    }

    private final class SimWatch implements Watch {
        private final int fd;
        private final Ready handler;
        private boolean reads = true;
        private boolean writes;

        SimWatch(int fd, Ready handler) {
            this.fd = fd;
            this.handler = handler;
        }

        @Override
        public void interest(boolean read, boolean write) {
            reads = read;
            writes = write;
        }

        @Override
        public void cancel() {
            watches.remove(fd, this);
        }

        boolean isReadable() {
            return reads && descriptor().isReadable();
        }

        boolean isWritable() {
            return writes && descriptor().isWritable();
        }

        private SimNetwork.Descriptor descriptor() {
            SimNetwork.Descriptor descriptor = descriptors.get(fd);
            if (descriptor == null) {
                throw new AssertionError("descriptor " + fd + " was closed while it was watched");
            }
            return descriptor;
        }
    }
}
