package io.nvmf4j.interop.sim.target;

import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.interop.sim.storage.DiskBackend;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.target.internal.engine.TargetEngine;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** One run of the target's process. */
public final class TargetProcess {
    /** What a restart does not change. */
    public record Machine(Topology topology, long memlockBytes, int reactors, StateDirectory state) {}

    /** A backend's size is not part of its specification. */
    private record Served(SubsystemSpec spec, List<Long> sizes) {
        static Served of(SubsystemSpec spec) {
            return spec == null
                    ? null
                    : new Served(
                            spec,
                            spec.namespaces().stream()
                                    .map(each -> each.backend().sizeBytes())
                                    .toList());
        }
    }

    public final SimProcess process;
    public final TargetEngine engine;

    final CompletableFuture<Void> started;

    private final World world;
    private final Machine machine;
    private final Configuration configuration;
    private final List<DiskBackend> opened = new ArrayList<>();
    private final Map<String, Served> subsystems = new LinkedHashMap<>();
    private final Map<Endpoint, ListenerSpec> listeners = new LinkedHashMap<>();
    private boolean stopping;

    TargetProcess(World world, Machine machine, Configuration configuration) {
        this.world = world;
        this.machine = machine;
        this.configuration = configuration;
        this.process = new SimProcess(
                world, "target", machine.memlockBytes(), machine.topology().targetTransports());
        configuration.removedListeners.clear(); // The pools are sized for the first listeners.
        configuration.paths.forEach(path -> listeners.put(path, configuration.listener(path)));
        configuration.subsystems.forEach(nqn -> subsystems.compute(nqn, (_, _) -> wanted(nqn)));
        try {
            this.engine = TargetEngine.create(
                    process,
                    new TargetSpec(
                            List.copyOf(listeners.values()),
                            subsystems.values().stream().map(Served::spec).toList(),
                            ReactorSpec.of(machine.reactors()),
                            TargetLimits.DEFAULT_MAX_QUEUES,
                            TargetLimits.DEFAULT_TRANSFER_BYTES,
                            TransportSpec.DEFAULTS,
                            machine.state().path));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        this.started = engine.start();
        world.expect("the target's start", started);
    }

    public boolean isServing() {
        return started.isDone() && !stopping;
    }

    /** Whether a disk that it serves needs to be opened again. */
    public boolean hasFailingFlushes() {
        return subsystems.keySet().stream().flatMap(this::backendsOf).anyMatch(DiskBackend::mayHaveLostWrites);
    }

    boolean isStarting() {
        return !started.isDone();
    }

    boolean serves(Disk disk) {
        return isServing()
                && subsystems.keySet().stream().flatMap(this::backendsOf).anyMatch(backend -> backend.disk == disk);
    }

    /**
     * Applies the configuration, and completes once whatever it removed has closed. A disk that moves between
     * subsystems needs a second pass, because the old subsystem must first close it.
     */
    CompletableFuture<Void> reload() {
        List<CompletableFuture<Void>> changes = new ArrayList<>();
        for (String nqn : stopping ? List.<String>of() : configuration.subsystems) {
            Served wanted = wanted(nqn);
            if (!Objects.equals(wanted, subsystems.get(nqn))) {
                subsystems.compute(nqn, (_, _) -> wanted);
                changes.add(check(wanted == null ? engine.removeSubsystem(nqn) : engine.putSubsystem(wanted.spec())));
            }
        }
        for (Endpoint path : stopping ? List.<Endpoint>of() : configuration.paths) {
            ListenerSpec wanted = configuration.listener(path);
            if (!Objects.equals(wanted, listeners.put(path, wanted))) {
                changes.add(check(wanted == null ? engine.removeListener(path) : engine.putListener(wanted)));
            }
        }
        return changes.isEmpty()
                ? CompletableFuture.completedFuture(null)
                : CompletableFuture.allOf(changes.toArray(CompletableFuture[]::new))
                        .thenComposeAsync(_ -> reload(), task -> world.after(0, task));
    }

    /**
     * Simulates a kill. The process is cut off from the network and the disks, and then shuts down. That stands in for
     * the kernel, which would release its addresses, its memory and, after its last write, its locks. What it writes to
     * the state directory meanwhile is undone.
     */
    void kill(Runnable whenGone) {
        Runnable restoreState = machine.state().save();
        opened.forEach(DiskBackend::kill);
        process.kill();
        machine.topology().cutAll();
        stop(() -> {
            restoreState.run();
            whenGone.run();
        });
    }

    public void stop(Runnable whenGone) {
        stopping = true;
        var _ = check(engine.close()).thenRun(() -> {
            long deadlineNanos = world.nowNanos + 300 * SECOND;
            world.when(() -> process.hasEnded() || world.nowNanos > deadlineNanos, () -> exit(whenGone));
        });
    }

    private void exit(Runnable whenGone) {
        if (!process.hasEnded()) {
            world.fail("a thread of the target outlives it");
        } else if (opened.stream().anyMatch(DiskBackend::isOpen)) {
            world.fail("the target stopped without closing a backend");
        }
        process.exit();
        whenGone.run();
    }

    private Served wanted(String nqn) {
        return Served.of(configuration.subsystem(
                nqn,
                disk -> backendsOf(nqn)
                        .filter(backend -> backend.disk == disk)
                        .findFirst()
                        .orElseGet(() -> open(disk))));
    }

    private DiskBackend open(Disk disk) {
        if (!disk.isAvailable()) {
            return null;
        }
        opened.add(disk.open());
        return opened.getLast();
    }

    private Stream<DiskBackend> backendsOf(String nqn) {
        return Stream.ofNullable(subsystems.get(nqn))
                .flatMap(served -> served.spec().namespaces().stream())
                .map(NamespaceSpec::backend)
                .filter(DiskBackend.class::isInstance)
                .map(DiskBackend.class::cast);
    }

    private boolean hasFailedAFlush() {
        return opened.stream().anyMatch(DiskBackend::mayHaveLostWrites);
    }

    /** A change may fail only in the last flush of a disk that it takes away. */
    private CompletableFuture<Void> check(CompletableFuture<Void> change) {
        return change.exceptionally(failure -> {
            if (!hasFailedAFlush() || !String.valueOf(failure.getMessage()).contains("cannot flush")) {
                world.fail("a change to the target failed: " + failure, failure);
            }
            return null;
        });
    }
}
