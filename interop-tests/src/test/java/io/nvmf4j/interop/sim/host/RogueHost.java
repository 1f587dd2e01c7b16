package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.interop.sim.target.SimNamespace;
import io.nvmf4j.interop.sim.world.HostAdapter;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.sim.SimRegion;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/**
 * An iWARP peer that writes to the target with every key of the target's device, before and after its Connect. It is
 * told every key and address, since a wrong guess costs a real peer only a reconnect. It may spoil its own commands, but
 * must reach no memory that another connection uses.
 */
public final class RogueHost {
    public static final int NUMBER = 50;

    private static final int ROUNDS = 24;
    private static final int MAX_WRITE_BYTES = 64 << 10;

    private final World world;
    private final SimDevice targetDevice;
    private final SimNamespace namespace;
    private final HostAdapter adapter;
    private final SimProcess process;
    private final Reactor reactor;
    private final Region region;
    private final KernelController controller;
    private final CompletableFuture<Void> gone = new CompletableFuture<>();

    public RogueHost(HostEnvironment env, String hostNqn, Endpoint path, SimNamespace namespace) {
        this.world = env.world;
        this.targetDevice = env.topology.device(path);
        this.namespace = namespace;
        this.adapter = env.topology.attach(NUMBER);
        this.process = new SimProcess(
                world,
                "rogue host",
                LockedMemory.UNLIMITED,
                adapter.transports().toArray(Transport[]::new));
        this.reactor = process.startControlReactor("rogue");
        try {
            this.region = Region.allocate((KernelController.FIRST_IO_PAGE + 1L) * Region.PAGE_BYTES);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        var settings =
                new HostSession.Settings(Topology.addressOf(path), null, -1, false, false, RdmaSettings.DEFAULTS);
        this.controller = new KernelController(
                reactor,
                process.transport(path.transport()).openSession(process, reactor, settings),
                region,
                new ConnectData(new UUID(1, NUMBER), ConnectData.ANY_CONTROLLER, namespace.nqn, hostNqn));
    }

    /** Completes once the process is gone. */
    public CompletableFuture<Void> run() {
        reactor.execute(() -> {
            var _ = controller.open().thenRun(this::transfer);
        });
        writeEverywhere(ROUNDS);
        return gone;
    }

    /** Reads and compares without end. A Compare has the target fetch data, and changes no disk. */
    private void transfer() {
        int opcode = world.oneIn(2) ? Opcode.READ : Opcode.COMPARE;
        var _ = controller
                .io
                .send(slot -> {
                    Io.blocks(slot.command, opcode, namespace.nsid, 0, 1, false);
                    slot.data.set(
                            region,
                            (long) KernelController.FIRST_IO_PAGE * Region.PAGE_BYTES,
                            namespace.disk().blockSize);
                })
                .whenCompleteAsync(
                        (_, _) -> {
                            if (!controller.isClosing()) {
                                transfer();
                            }
                        },
                        reactor);
    }

    private void writeEverywhere(int roundsLeft) {
        for (SimQueuePair own : adapter.queuePairs()) {
            for (SimRegion target : targetDevice.registrations()) {
                byte[] bytes = new byte[(int) Math.min(target.region.sizeBytes(), MAX_WRITE_BYTES)];
                Arrays.fill(bytes, (byte) 0xBA);
                if (own.writeUnasked(target.remoteKey(), target.region.address(), bytes)) {
                    world.counts.count("rogue: wrote to its own memory");
                    checkIsPrivate(target, own.peer());
                }
            }
        }
        if (roundsLeft > 0) {
            world.after(world.randomNanos(20 * MICROSECOND, 2000 * MICROSECOND), () -> writeEverywhere(roundsLeft - 1));
        } else {
            reactor.execute(this::close);
        }
    }

    private void checkIsPrivate(SimRegion reached, SimQueuePair targetEnd) {
        if (targetDevice.queuePairs().stream().anyMatch(other -> other != targetEnd && other.domain == reached.domain)
                || targetDevice.registrations().stream()
                        .anyMatch(other -> other.domain != reached.domain && other.region == reached.region)) {
            world.fail("an iWARP peer wrote to memory that another connection uses");
        }
    }

    private void close() {
        controller.close();
        var _ = controller.closed.thenRun(() -> {
            reactor.stop();
            world.when(process::hasEnded, () -> {
                region.free();
                process.exit();
                adapter.unplug();
                gone.complete(null);
            });
        });
    }
}
