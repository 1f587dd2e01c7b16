package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;

import io.nvmf4j.interop.sim.target.StateDirectory;
import io.nvmf4j.interop.sim.world.EventCounts;
import io.nvmf4j.interop.sim.world.LogTap;
import io.nvmf4j.interop.sim.world.World;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.System.Logger.Level;
import java.util.function.Consumer;

/** Runs seeds, one at a time on the caller's thread. Until it is closed it takes over that thread's log. */
final class Simulator implements AutoCloseable {
    private static final String FENCED = " is fenced by ";

    final EventCounts counts = new EventCounts();

    private final StateDirectory state = new StateDirectory();
    private final boolean fencing;
    private final PrintStream trace;
    private World world;

    /** The trace may be null. */
    Simulator(boolean fencing, PrintStream trace) throws IOException {
        this.fencing = fencing;
        this.trace = trace;
        LogTap.LISTENER.set(new Listener());
    }

    /** Returns the hash of the seed's trace, or throws an {@link AssertionError} that names the seed. */
    long run(long seed) {
        return run(seed, null, run -> {
            if (run.scenario.mode() == Scenario.Mode.SLOW_HOSTS) {
                SlowHostCheck check = new SlowHostCheck(run);
                run.open();
                check.check();
                return;
            }
            run.open();
            run.work(40, 1 + world.random.nextInt(4));
            if (world.oneIn(4)) {
                run.faults.allow(1);
                run.faults.maybeStart(2, 300 * MICROSECOND);
                run.faults.allow(0);
                counts.count("end: closed without waiting for faults to end");
            } else {
                run.checkProgress();
            }
        });
    }

    /** Runs a script, which must open the run, and then the final checks. If the mode is null, the seed chooses it. */
    long run(long seed, Scenario.Mode mode, Consumer<Run> script) {
        world = new World(seed, counts, trace);
        try {
            Run run = new Run(
                    world, Scenario.draw(world, mode == null ? Scenario.drawMode(world) : mode), state, fencing);
            script.accept(run);
            run.close();
            return world.hash();
        } catch (AssertionError | RuntimeException e) {
            throw new AssertionError("seed " + seed + ": " + e.getMessage(), e);
        } finally {
            state.clear();
        }
    }

    @Override
    public void close() throws IOException {
        LogTap.LISTENER.remove();
        state.close();
    }

    /** The only error that may be logged is that of a disk. */
    private final class Listener implements LogTap.Listener {
        @Override
        public boolean wants(String loggerName, Level level) {
            return trace != null || level.getSeverity() >= Level.WARNING.getSeverity() || loggerName.endsWith("Fencer");
        }

        @Override
        public void onLog(Level level, String message, Throwable thrown) {
            world.show("log: " + message);
            if (message.contains(FENCED)) {
                counts.count("fence: " + message.substring(message.indexOf(FENCED) + FENCED.length()));
            } else if ((level == Level.ERROR && !message.matches("namespace \\d+ of \\S+: a [a-z ]+ failed: .*"))
                    || message.contains("AssertionError")) {
                world.fail("logged: " + message + " (" + thrown + ")", thrown);
            }
        }
    }
}
