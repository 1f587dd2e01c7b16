package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.target.Operator;
import io.nvmf4j.interop.sim.world.Wires;
import io.nvmf4j.interop.sim.world.World;

/** What the hosts of one run have in common, and what has happened that may excuse a failure. The world's thread owns it. */
public final class Site {
    /** After the last fault, everything must be back within this. */
    public static final long HEALING_NANOS = 60 * SECOND;

    /** Whether an ANA state has changed. */
    public boolean anaChanged;

    /** Whether a fault was of a kind that lets a controller connect, and then keeps its commands from ending. */
    public boolean retriesMayStall;

    /** Hear that a call or an attempt to connect has begun, since a fault is of most interest in the middle of one. */
    public Runnable onCall = () -> {};

    public Runnable onSession = () -> {};

    final World world;
    final Wires wires;
    final Operator operator;
    final Configuration configuration;
    final boolean fencing;
    final boolean foreign;
    final boolean gentle;

    /**
     * @param foreign whether the library is kept from recognising the target, so that only a reset or the clock can fence
     * @param gentle whether every fault is one that a device rides through, unless it takes that device's disk away
     */
    public Site(World world, Wires wires, Operator operator, boolean fencing, boolean foreign, boolean gentle) {
        this.world = world;
        this.wires = wires;
        this.operator = operator;
        this.configuration = operator.configuration;
        this.fencing = fencing;
        this.foreign = foreign;
        this.gentle = gentle;
    }
}
