package io.nvmf4j.rdma.sim;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

    final List<SimDevice> devices = new ArrayList<>();
    final List<SimId> ids = new ArrayList<>();
    final List<SimQueuePair> queuePairs = new ArrayList<>();

    private final Map<Integer, BooleanSupplier> descriptors = new HashMap<>();
    private final Set<Object> open = new LinkedHashSet<>();
    private int lastNumber;

    /** A machine without devices so far. Give it to an {@code RdmaTransport}. */
    public SimMachine addMachine() {
        return new SimMachine(this);
    }

    /** What could happen next, in a fixed order. Run one, then ask again. */
    public List<Runnable> choices() {
        List<Runnable> choices = new ArrayList<>();
        ids.forEach(id -> id.addChoices(choices));
        queuePairs.forEach(queuePair -> queuePair.addChoices(choices));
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
