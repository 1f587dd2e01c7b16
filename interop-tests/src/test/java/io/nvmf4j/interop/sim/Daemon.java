package io.nvmf4j.interop.sim;

import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.NamespaceIds;
import io.nvmf4j.rdma.RdmaTransport;
import io.nvmf4j.target.engine.Engine;
import io.nvmf4j.target.engine.Limits;
import io.nvmf4j.target.engine.NamespaceSpec;
import io.nvmf4j.target.engine.SubsystemSpec;
import io.nvmf4j.target.engine.TargetSpec;
import io.nvmf4j.tcp.TcpTransport;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** One life of the target's process. The world's thread owns it. */
final class Daemon {
    private static final int ANA_GROUP = 1;

    final Node node;
    final Engine engine;
    final Disk.Handle storage;
    final CompletableFuture<Void> started;

    private final World world;
    private final Wires wires;
    private boolean stopping;

    Daemon(World world, Scenario scenario, Wires wires, Disk disk, Path stateDirectory) {
        this.world = world;
        this.wires = wires;
        this.storage = disk.new Handle();
        this.node = new Node(
                world,
                "target",
                scenario.targetMemlockBytes(),
                new RdmaTransport(wires.targetMachine),
                new TcpTransport(world.network));
        var namespace = new NamespaceSpec(1, storage, new NamespaceIds(new UUID(2, 2), null, 0), ANA_GROUP);
        var subsystem = new SubsystemSpec(
                Scenario.NQN, List.of(namespace), SubsystemSpec.Access.ANY_HOST, Set.of(), 1, 1000, "1", "simulated");
        try {
            this.engine = Engine.create(
                    node,
                    new TargetSpec(
                            scenario.paths(),
                            List.of(subsystem),
                            scenario.targetReactors(),
                            Limits.DEFAULT_MAX_QUEUES,
                            stateDirectory));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        this.started = mustSucceed("start", engine.start());
    }

    boolean isServing() {
        return started.isDone() && !stopping;
    }

    void setAnaState(Endpoint listener, int state) {
        if (isServing()) {
            var _ = mustSucceed("change an ANA state", engine.setAnaState(listener, ANA_GROUP, state));
        }
    }

    /**
     * Cuts the process off from the network and the disk. It then closes down in isolation, which stands in for the kernel
     * that releases its addresses, its memory and, after its last write, its lock.
     */
    void kill(Runnable whenGone) {
        storage.killed = true;
        node.loops.forEach(loop -> loop.killed = true);
        wires.cutAll();
        stop(whenGone);
    }

    void stop(Runnable whenGone) {
        stopping = true;
        var _ = engine.close().whenComplete((_, failure) -> {
            if (failure != null && !storage.syncFailed) {
                world.fail("the target failed to stop", failure);
            }
            awaitExit(whenGone, world.nowNanos + 300 * World.SECOND);
        });
    }

    private void awaitExit(Runnable whenGone, long deadlineNanos) {
        if (node.hasEnded()) {
            node.exit();
            whenGone.run();
        } else if (world.nowNanos > deadlineNanos) {
            world.fail("a thread of the target outlives it");
        } else {
            world.after(10 * World.MILLISECOND, () -> awaitExit(whenGone, deadlineNanos));
        }
    }

    private CompletableFuture<Void> mustSucceed(String what, CompletableFuture<Void> step) {
        return step.whenComplete((_, failure) -> {
            if (failure != null) {
                world.fail("the target failed to " + what, failure);
            }
        });
    }
}
