package io.nvmf4j.interop.sim.target;

import io.nvmf4j.interop.sim.world.World;
import java.util.concurrent.CompletableFuture;

/** Starts the daemon, stops it, and changes its configuration, one change at a time. */
public final class Operator {
    public final Configuration configuration;

    /** Set during a reload that only this daemon can carry out safely. */
    boolean forbidsRestarts;

    private final World world;
    private final TargetProcess.Machine machine;
    private TargetProcess daemon;
    private boolean reloading;

    public Operator(World world, TargetProcess.Machine machine, Configuration configuration) {
        this.world = world;
        this.machine = machine;
        this.configuration = configuration;
    }

    /** The one that was started last. */
    public TargetProcess daemon() {
        return daemon;
    }

    /** Whether the configuration is what is being served. */
    public boolean isSettled() {
        return !reloading && daemon.isServing();
    }

    public boolean mayRestart() {
        return daemon.isServing() && !forbidsRestarts;
    }

    public CompletableFuture<Void> start() {
        world.note("the target starts");
        daemon = new TargetProcess(world, machine, configuration);
        return daemon.started;
    }

    public void kill(Runnable whenGone) {
        // A reload keeps the listeners open until it has been applied, but a dead process must not answer.
        boolean lingers = reloading;
        if (lingers) {
            machine.topology().blackHoleAll(true);
        }
        daemon.kill(() -> {
            if (lingers) {
                machine.topology().blackHoleAll(false);
            }
            whenGone.run();
        });
    }

    /** Edits the configuration once the last reload has ended, and reloads it if the daemon runs. */
    CompletableFuture<Void> change(String what, Runnable edit) {
        CompletableFuture<Void> done = new CompletableFuture<>();
        world.when(() -> !reloading && !daemon.isStarting(), () -> {
            world.note("the operator " + what);
            edit.run();
            reloading = true;
            world.expect("a reload", daemon.reload().thenRun(() -> {
                world.note("the reload is over");
                reloading = false;
                forbidsRestarts = false;
                done.complete(null);
            }));
        });
        return done;
    }
}
