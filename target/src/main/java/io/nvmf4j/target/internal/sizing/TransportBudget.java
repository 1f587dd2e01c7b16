package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.TransportDevice;
import io.nvmf4j.target.internal.sizing.Resource.Price;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The queue budgets of one transport: one for each device, which all listeners on that device share. A device gets its
 * budget with its first connection, since a wildcard listener does not know its devices earlier. The control reactor owns it.
 */
public final class TransportBudget {
    private static final System.Logger LOG = System.getLogger(TransportBudget.class.getPackageName());

    /** A sixteenth of a device is left to other programs, to the pools' regions, and to queues that are being torn down. */
    private static final int MARGIN_DIVISOR = 16;

    private static final int LEAST_MARGIN = 8;

    private record OnDevice(TargetCosts costs, QueueBudget budget) {}

    /** How full one budget is. The limit is what other budgets and the device leave to it now. */
    public record Use(Optional<String> device, int taken, int limit) {}

    private final QueueMemory memory;
    private final boolean pins;
    private final int maxQueues;
    private final Resource queues;
    private final Clock clock;
    private final PeerUse peers = new PeerUse();
    private final Map<String, OnDevice> devices = new TreeMap<>();
    private final QueueBudget withoutDevice;

    /** The costs are those of a connection that names no device. */
    public TransportBudget(QueueMemory memory, boolean pins, TargetCosts costs, int maxQueues, Clock clock) {
        this.memory = memory;
        this.pins = pins;
        this.maxQueues = maxQueues;
        this.clock = clock;
        this.queues = new Resource("max_queues", maxQueues, QueueMemory.FEWER_QUEUES + "raise max_queues");
        this.withoutDevice = create("the device", costs);
    }

    /** The budget of a connection on this device. It stays the same for as long as it has a queue. */
    public QueueBudget of(@Nullable TransportDevice device) {
        if (device == null) {
            return withoutDevice;
        }
        OnDevice known = devices.get(device.name());
        // A name can pass to another device.
        if (known == null || known.budget.isIdle() && !known.costs.equals(device.costs())) {
            known = new OnDevice(device.costs(), create(device.name(), device.costs()));
            devices.put(device.name(), known);
            LOG.log(Level.INFO, describe(device.name(), known.budget));
        }
        return known.budget;
    }

    /** One for each device that has had a connection, or a single one if the transport has no devices. */
    public List<Use> use() {
        List<Use> all = new ArrayList<>();
        if (!pins || !withoutDevice.isIdle()) {
            all.add(new Use(Optional.empty(), withoutDevice.charged(), withoutDevice.room()));
        }
        devices.forEach((name, on) -> all.add(new Use(Optional.of(name), on.budget.charged(), on.budget.room())));
        return all;
    }

    /** Logs the sizes if a limit has made them smaller than usual. Those of RDMA queues are logged for each device. */
    public void logSizes() {
        TargetSizing sizing = memory.sizing;
        boolean smallPools = sizing.hasSmallPools() && (pins || !sizing.memlockShrankPools());
        if (smallPools || !pins && withoutDevice.maxEntries < QueueMemory.FULL_ENTRIES) {
            String ofQueues = pins ? "" : describeQueues(withoutDevice) + ", ";
            LOG.log(Level.INFO, "sized to " + memory.poolLimit() + ": " + ofQueues + sizing.describe());
        }
    }

    QueueBudget create(String name, TargetCosts costs) {
        int inCapsuleBytes =
                costs.takesInCapsuleData() ? memory.sizing.settings().inCapsuleBytes() : 0;
        int margin = Math.max(costs.maxQueues() / MARGIN_DIVISOR, LEAST_MARGIN);
        int onDevice = Math.max(costs.maxQueues() - margin, Math.min(costs.maxQueues(), 2));
        Resource device = new Resource(
                "its own limit of " + costs.maxQueues(),
                onDevice,
                name + " allows no more: " + QueueMemory.FEWER_QUEUES + "listen on another device too");
        int entries = memory.fitEntries(costs, pins, inCapsuleBytes, Math.min(maxQueues, onDevice));
        List<Price> prices = new ArrayList<>(List.of(new Price(queues, 1, 0)));
        prices.addAll(memory.prices(costs, pins, entries, inCapsuleBytes));
        return new QueueBudget(new Price(device, 1, 0), prices, entries, inCapsuleBytes, peers, clock);
    }

    String describe(String name, QueueBudget budget) {
        boolean lacksInCapsule =
                budget.inCapsuleBytes < memory.sizing.settings().inCapsuleBytes();
        return name + " takes " + describeQueues(budget) + ", within " + budget.scarcest().name
                + (lacksInCapsule ? ", and no in-capsule data" : "");
    }

    private static String describeQueues(QueueBudget budget) {
        return "up to " + budget.capacity + " queues of " + budget.maxEntries + " entries";
    }
}
