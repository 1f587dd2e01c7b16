package io.nvmf4j.interop.fuzz;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.interop.sim.world.EditingTransport;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.rdma.RdmaTransport;
import io.nvmf4j.tcp.TcpTransport;
import io.nvmf4j.tcp.sim.SimLink;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Method;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/**
 * Runs one job of the real host against a target whose replies an input edits. Each call must end in time, with a
 * result or with an {@link IOException} that no runtime exception caused. It must write to no memory but its own.
 */
final class HostRun {
    /** An input's second byte is one of these, plus perhaps {@link #DIGESTS}. */
    enum Job {
        DISCOVER,
        DESCRIBE,
        TRANSFER,
        RECOVER
    }

    static final int DIGESTS = 4;

    private static final int GUARD_BYTES = 4096;
    private static final int DATA_BYTES = 8192;
    private static final byte GUARD = 0x5A;

    private final TargetFixture target;
    private final World world;
    private final Job job;
    private final ReplyEditor editor;
    private final Options options;
    private final List<String> failures = new ArrayList<>();

    HostRun(TargetFixture target, int choice, Edits edits) {
        this.target = target;
        this.world = target.world;
        this.job = Job.values()[choice % Job.values().length];
        this.editor = new ReplyEditor(target, edits);
        Options.Builder builder = Options.builder()
                .hostNqn(TargetFixture.HOST_NQN)
                .hostId(new UUID(1, 1))
                .headerDigest((choice & DIGESTS) != 0)
                .dataDigest((choice & DIGESTS) != 0)
                .ioQueues(1)
                .queueSize(4)
                .keepAliveTimeout(Duration.ofSeconds(3))
                .commandTimeout(Duration.ofSeconds(1))
                .connectTimeout(Duration.ofMillis(100))
                .reconnectDelay(Duration.ofSeconds(1))
                .controllerLossTimeout(Duration.ofSeconds(2));
        if (!target.credentials.isEmpty()) {
            builder.dhchapSecret(TargetFixture.KEY).dhchapControllerSecret(TargetFixture.CONTROLLER_KEY);
        }
        this.options = builder.build();
    }

    /** One input for each transport and kind of message. Its edits set the message's fields to the values they have. */
    static List<byte[]> seeds() {
        List<byte[]> seeds = new ArrayList<>();
        for (int transport : new int[] {0, TargetFixture.RDMA}) {
            Set<Integer> seen = new HashSet<>();
            for (Job job : Job.values()) {
                int device = transport * job.ordinal() * TargetFixture.NEXT_DEVICE;
                seeds.add(start(device | transport | TargetFixture.IWARP_OR_FRAGMENTS, job.ordinal() | DIGESTS)
                        .toBytes());
                record(transport, job).forEach((kind, message) -> {
                    // Responses are the same on both transports, so each transport gets half of them.
                    boolean wire = kind < ReplyEditor.IDENTIFY_PAGE;
                    boolean page = !wire && kind < ReplyEditor.FABRICS_ANSWER;
                    if (page || ((wire || kind % 2 == transport) && (seen.add(kind) || job == Job.RECOVER))) {
                        Input.Writer out = start(transport, job.ordinal());
                        Edits.writeUnchanged(
                                out, kind, 0, wire ? Arrays.copyOf(message, Math.min(message.length, 24)) : message);
                        seeds.add(out.toBytes());
                    }
                });
            }
            int keyed = transport | TargetFixture.KEYS | (transport == 0 ? 0 : TargetFixture.DIFFIE_HELLMAN);
            Map<Integer, byte[]> messages = record(keyed, Job.TRANSFER);
            for (int kind : new int[] {ReplyEditor.CHALLENGE, ReplyEditor.PROOF}) {
                Input.Writer out = start(keyed, Job.TRANSFER.ordinal());
                Edits.writeUnchanged(out, kind, 0, Arrays.copyOf(messages.get(kind), 16));
                seeds.add(out.toBytes());
            }
        }
        return seeds;
    }

    private static Map<Integer, byte[]> record(int setup, Job job) {
        Edits none = new Edits(new Input(new byte[0]));
        try (TargetFixture target = new TargetFixture(Fuzzer.HOST, setup, null)) {
            new HostRun(target, job.ordinal(), none).run();
        }
        return none.firsts;
    }

    static Input.Writer start(int setup, int choice) {
        return new Input.Writer().u8(setup).u8(choice);
    }

    List<String> run() {
        target.start(editor.targetSockets());
        SimProcess process = new SimProcess(
                world,
                "host",
                LockedMemory.UNLIMITED,
                new EditingTransport(new RdmaTransport(editor.hostVerbs()), editor::onResponse, () -> {}),
                new EditingTransport(new TcpTransport(world.network), editor::onResponse, () -> {}));
        InitiatorRuntime host =
                new InitiatorRuntime(process, new InitiatorRuntime.Tuning(true, false, 1, process.blocking()));
        switch (job) {
            case DISCOVER ->
                outcome("discover", host.listAsync(uri(null), options))
                        .ifPresent(entries -> entries.forEach(HostRun::callEveryGetter));
            case DESCRIBE -> {
                target.toggleNamespace();
                outcome("describe", host.describeAsync(uri(null), options)).ifPresent(HostRun::callControllerGetters);
            }
            case TRANSFER, RECOVER ->
                outcome("open", host.openAsync(uri(TargetFixture.NQN), options)).ifPresent(this::use);
        }
        world.await("the host's threads to end", TargetFixture.TIMEOUT_NANOS, process::hasEnded);
        process.exit();
        target.stop();
        return failures;
    }

    private void use(RemoteDevice device) {
        int length = Math.max(DATA_BYTES, device.geometry().blockSize());
        outcome("allocate", device.allocateAsync(length + 2L * GUARD_BYTES)).ifPresent(buffer -> {
            MemorySegment memory = buffer.segment();
            memory.fill(GUARD);
            transfer(device, buffer, length);
            if (job == Job.RECOVER) {
                target.toggleNamespace();
                target.setAnaState(AnaLog.NON_OPTIMIZED);
                world.pass(1100 * World.MILLISECOND);
                recover(device, buffer, length);
            }
            byte[] guard = new byte[GUARD_BYTES];
            Arrays.fill(guard, GUARD);
            for (long at : new long[] {0, GUARD_BYTES + length}) {
                if (memory.asSlice(at, GUARD_BYTES).mismatch(MemorySegment.ofArray(guard)) >= 0) {
                    throw new AssertionError("memory beside a read was written");
                }
            }
        });
        device.paths().forEach(HostRun::callEveryGetter);
        outcome("close", device.closeAsync());
    }

    private void transfer(RemoteDevice device, IoBuffer buffer, int length) {
        if (holds(device, length)) {
            List<CompletableFuture<Void>> calls = List.of(
                    device.writeAsync(0, buffer, GUARD_BYTES, length),
                    device.writeDurablyAsync(
                            0, buffer, GUARD_BYTES, device.geometry().blockSize()),
                    device.writeZeroesAsync(0, length),
                    device.discardAsync(0, length));
            calls.forEach(call -> outcome("write", call));
        }
        outcome("flush", device.flushAsync());
        if (holds(device, length)) {
            outcome("read", device.readAsync(0, buffer, GUARD_BYTES, length));
        }
    }

    /** Cuts the connections under a write, which must then be fenced and sent again. */
    private void recover(RemoteDevice device, IoBuffer buffer, int length) {
        if (holds(device, length)) {
            target.storage.delayNanos = 20 * World.MILLISECOND;
            CompletableFuture<Void> write = device.writeAsync(0, buffer, GUARD_BYTES, length);
            world.pass(5 * World.MILLISECOND);
            target.storage.delayNanos = 0;
            world.network.links().forEach(SimLink::cut);
            target.targetDevice.cutLinks();
            outcome("write in doubt", write);
        }
    }

    private static boolean holds(RemoteDevice device, int length) {
        Geometry geometry = device.geometry();
        if (Integer.bitCount(geometry.blockSize()) != 1
                || geometry.sizeBytes() < 0
                || geometry.maxTransferBytes() < geometry.blockSize()) {
            throw new AssertionError("an impossible geometry: " + geometry);
        }
        return geometry.sizeBytes() >= length;
    }

    private <T> Optional<T> outcome(String what, CompletableFuture<T> call) {
        if (!world.finish(what, call).isCompletedExceptionally()) {
            return Optional.ofNullable(call.resultNow());
        }
        Throwable failure = call.exceptionNow();
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (!(cause instanceof IOException) || cause.getMessage() == null) {
                throw new AssertionError(what + " failed with " + cause, failure);
            }
        }
        if (failure.getMessage().chars().anyMatch(Character::isISOControl)) {
            throw new AssertionError("a peer's control character reached a message", failure);
        }
        world.show(what + ": " + failure.getMessage());
        failures.add(what + ": " + failure.getMessage());
        return Optional.empty();
    }

    private URI uri(String nqn) {
        return new NvmeUri(target.endpoint, nqn, 0).toUri();
    }

    private static void callControllerGetters(ControllerInfo controller) {
        callEveryGetter(controller);
        controller.namespaces().forEach(HostRun::callEveryGetter);
    }

    /** Reports parse their page when they are asked. */
    private static void callEveryGetter(Object report) {
        try {
            for (Method getter : report.getClass().getInterfaces()[0].getMethods()) {
                if (getter.getParameterCount() == 0) {
                    getter.invoke(report);
                }
            }
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("a report cannot answer", e);
        }
        if (report.toString().chars().anyMatch(Character::isISOControl)) {
            throw new AssertionError("a peer's control character reached a report's text");
        }
    }
}
