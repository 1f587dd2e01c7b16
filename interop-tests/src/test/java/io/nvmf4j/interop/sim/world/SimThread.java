package io.nvmf4j.interop.sim.world;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.tcp.sim.SimNetwork;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;

/**
 * A simulated thread with its reactor and selector. It sleeps as a real one does, so a lost wake-up shows as a stall.
 */
public final class SimThread implements Selector, Runnable {
    public final Reactor reactor;

    /** How many active faults pause this thread. */
    public int pauses;

    /** A killed thread runs even while paused. Otherwise its process would go on accepting hosts while it waited. */
    boolean killed;

    private final World world;
    private final List<Watched> watched = new ArrayList<>();
    private final List<Watched> ready = new ArrayList<>();
    private BooleanSupplier wanted = () -> false;
    private IntSupplier turn;
    private long wakeNanos;
    private boolean asleep;
    private boolean woken;
    private boolean closed;

    SimThread(World world, String name) {
        this.world = world;
        this.reactor = new Reactor(name, () -> world.nowNanos, this);
    }

    /** Starts the thread. It runs turns whenever the condition holds. */
    public void drive(BooleanSupplier whileTrue, IntSupplier oneTurn) {
        wanted = whileTrue;
        turn = oneTurn;
    }

    boolean hasThread() {
        return turn != null;
    }

    boolean isClosed() {
        return closed;
    }

    boolean canRun() {
        boolean can = !asleep || woken || world.nowNanos >= wakeNanos;
        for (int i = 0; !can && i < watched.size(); i++) {
            can = watched.get(i).isReady();
        }
        return can && isDriven();
    }

    long wakeNanos() {
        return isDriven() ? wakeNanos : Long.MAX_VALUE;
    }

    @Override
    public void run() {
        if (isDriven()) {
            world.fabric.threads.onReactor(this, this::runTurn);
        }
    }

    private void runTurn() {
        if (asleep) {
            reactor.finishSleep(1);
        }
        int work = turn.getAsInt();
        if (reactor.isStopping()) {
            reactor.close();
        } else if (work == 0) {
            long nanos = reactor.prepareSleep(Long.MAX_VALUE - world.nowNanos);
            asleep = nanos > 0;
            wakeNanos = world.nowNanos + nanos;
        }
    }

    @Override
    public Watch watch(int fd, Ready handler) {
        if (watched.stream().anyMatch(other -> other.fd == fd)) {
            world.fail(reactor.name() + " watches a descriptor twice");
        }
        Watched added = new Watched(fd, handler);
        watched.add(added);
        return added;
    }

    @Override
    public int await(long timeoutNanos) {
        // This also runs when another thread has borrowed the reactor, which a sleeping thread would not allow.
        asleep = false;
        woken = false;
        ready.clear();
        for (Watched watch : watched) {
            if (watch.isReady()) {
                ready.add(watch);
            }
        }
        return ready.size();
    }

    @Override
    public void dispatch() {
        for (Watched watch : ready) {
            if (watched.contains(watch)) {
                watch.handler.onReady(watch.isReadable(), watch.isWritable());
            }
        }
    }

    @Override
    public void wake() {
        woken = true;
    }

    @Override
    public int fd() {
        throw new UnsupportedOperationException("a simulated reactor cannot wait for another");
    }

    @Override
    public void close() {
        if (!watched.isEmpty()) {
            world.fail(reactor.name() + " was closed while it watched a descriptor");
        }
        closed = true;
    }

    private boolean isDriven() {
        return !closed && (pauses == 0 || killed) && wanted.getAsBoolean();
    }

    private final class Watched implements Watch {
        final int fd;
        final Ready handler;

        /** Null for a descriptor of the RDMA fabric. */
        private final SimNetwork.Descriptor socket;

        private final BooleanSupplier readable;
        private boolean reads = true;
        private boolean writes;

        Watched(int fd, Ready handler) {
            this.fd = fd;
            this.handler = handler;
            this.socket = world.network.descriptor(fd);
            this.readable = socket == null ? world.fabric.readiness(fd) : socket::isReadable;
        }

        @Override
        public void interest(boolean read, boolean write) {
            reads = read;
            writes = write;
        }

        @Override
        public void cancel() {
            if (watched.remove(this) && world.network.descriptor(fd) == null && !world.fabric.owns(fd)) {
                world.fail(reactor.name() + " closed a descriptor while it was watched");
            }
        }

        boolean isReady() {
            return isReadable() || isWritable();
        }

        boolean isReadable() {
            return reads && readable.getAsBoolean();
        }

        boolean isWritable() {
            return writes && socket != null && socket.isWritable();
        }
    }
}
