package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.target.Operator;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;

/** What the hosts of one run share, and which faults have happened that allow a call to fail. */
public final class HostEnvironment {
    /** After the last fault, everything must work again within this time. */
    public static final long RECOVERY_NANOS = 60 * SECOND;

    /** Whether an ANA state has changed. */
    public boolean anaChanged;

    /** Whether a fault was of a kind that lets a controller connect, and then keeps its commands from ending. */
    public boolean retriesMayStall;

    /** Called when a call begins, to inject a fault in the middle of it. The next does the same for a connection. */
    public Runnable onCall = () -> {};

    public Runnable onSession = () -> {};

    final World world;
    final Topology topology;
    final Operator operator;
    final Configuration configuration;
    final boolean fencing;
    final boolean foreign;
    final boolean gentle;

    /**
     * @param foreign see {@code Scenario}
     * @param gentle whether the run has only faults that must not make a call fail, unless they remove its disk
     */
    public HostEnvironment(
            World world, Topology topology, Operator operator, boolean fencing, boolean foreign, boolean gentle) {
        this.world = world;
        this.topology = topology;
        this.operator = operator;
        this.configuration = operator.configuration;
        this.fencing = fencing;
        this.foreign = foreign;
        this.gentle = gentle;
    }
}
