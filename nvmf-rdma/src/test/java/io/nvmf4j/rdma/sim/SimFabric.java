package io.nvmf4j.rdma.sim;

import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import java.util.random.RandomGenerator;

/**
 * A simulated RDMA network, on one thread. Nothing happens on it until {@link #step} is called, and the same choices give
 * the same run. It is stricter than hardware: a broken rule of the verbs interface throws {@link AssertionError}, which
 * the code under test does not catch. What a peer does wrong fails the connection, as it would on a real device.
 */
public final class SimFabric {
    /** Far above real descriptors, and those of other simulations. */
    private static final int FIRST_FD = 1 << 20;

    /** An id or a queue pair. It calls {@link #wake} when it gets work, so that idle ones cost a step nothing. */
    abstract static class Actor {
        private final SimFabric owner;
        private final long order;
        private boolean awake;

        /** Choices are listed by rank, and then by age. */
        Actor(SimFabric owner, int rank) {
            this.owner = owner;
            this.order = (long) rank << 32 | ++owner.lastActor;
        }

        /** Returns false if it has no work at all, as opposed to work that is held up. */
        abstract boolean addChoices(List<Runnable> choices);

        final void wake() {
            if (!awake) {
                awake = true;
                owner.actors.add(this);
            }
        }
    }

    public final SimThreads threads = new SimThreads();

    /** For what a device does only sometimes. */
    final RandomGenerator chance;

    private final Set<Actor> actors = new TreeSet<>(Comparator.comparingLong(actor -> actor.order));
    private final Map<InetAddress, List<SimDevice>> devices = new HashMap<>();
    private final Map<Integer, BooleanSupplier> descriptors = new HashMap<>();
    private final Set<Object> open = new LinkedHashSet<>();
    private int lastNumber;
    private int lastActor;

    public SimFabric(long seed) {
        this.chance = new SplittableRandom(seed);
    }

    /** A machine without devices so far. Give it to an {@code RdmaTransport}. */
    public SimMachine addMachine() {
        return new SimMachine(this);
    }

    /** What could happen next, in a fixed order. Run one, then ask again. */
    public List<Runnable> choices() {
        List<Runnable> choices = new ArrayList<>();
        for (Iterator<Actor> each = actors.iterator(); each.hasNext(); ) {
            Actor actor = each.next();
            if (!actor.addChoices(choices)) {
                actor.awake = false;
                each.remove();
            }
        }
        return choices;
    }

    /** Lets one thing happen, and returns false if nothing can. Order is kept only where a real fabric keeps it. */
    public boolean step(RandomGenerator random) {
        List<Runnable> choices = choices();
        if (!choices.isEmpty()) {
            choices.get(random.nextInt(choices.size())).run();
        }
        return !choices.isEmpty();
    }

    /** For a simulated selector. */
    public boolean owns(int fd) {
        return descriptors.containsKey(fd);
    }

    public boolean isReadable(int fd) {
        return readiness(fd).getAsBoolean();
    }

    /** For a selector that asks often, and itself checks that it watches no closed descriptor. */
    public BooleanSupplier readiness(int fd) {
        require(owns(fd), "a closed descriptor is still watched");
        return descriptors.get(fd);
    }

    /** Everything that was made and not closed. */
    public List<String> openObjects() {
        return open.stream().map(object -> object.getClass().getSimpleName()).toList();
    }

    static void require(boolean condition, String violation) {
        if (!condition) {
            throw new AssertionError(violation);
        }
    }

    void plugIn(SimDevice device) {
        device.addresses.forEach(address ->
                devices.computeIfAbsent(address, _ -> new ArrayList<>()).add(device));
    }

    void unplug(SimDevice device) {
        device.addresses.forEach(address -> devices.get(address).remove(device));
    }

    int freeNumberRange(InetAddress address) {
        List<Integer> used = devices.getOrDefault(address, List.of()).stream()
                .map(device -> device.numberRange)
                .toList();
        int range = 0;
        while (used.contains(range)) {
            range++;
        }
        return range;
    }

    /** The device with this address, or null. */
    SimDevice deviceAt(InetAddress address) {
        List<SimDevice> found = devices.getOrDefault(address, List.of());
        return found.isEmpty() ? null : found.getFirst();
    }

    int nextNumber() {
        return ++lastNumber;
    }

    int openDescriptor(BooleanSupplier readable) {
        int fd = FIRST_FD + nextNumber();
        descriptors.put(fd, readable);
        return fd;
    }

    void closeDescriptor(int fd) {
        descriptors.remove(fd);
    }

    <T> T opened(T object) {
        open.add(object);
        return object;
    }

    void requireOpen(Object object) {
        if (!open.contains(object)) {
            throw new AssertionError("a closed " + object.getClass().getSimpleName() + " was used");
        }
    }

    void closed(Object object) {
        requireOpen(object);
        open.remove(object);
    }
}
