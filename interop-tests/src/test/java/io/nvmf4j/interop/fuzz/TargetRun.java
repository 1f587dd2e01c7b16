package io.nvmf4j.interop.fuzz;

import io.nvmf4j.interop.fuzz.RawHost.Flip;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.AnaLog;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/**
 * Plays an input to the target, as steps on up to four connections. Afterwards each command must have a response or a
 * closed connection, and a well-behaved host must still be served.
 */
final class TargetRun {
    /** A step is this, then a byte with its connection and {@link #NO_WAIT}, and then its own arguments. */
    enum Step {
        COMMAND,
        OPEN,
        DATA,
        REPEAT,
        RAW,
        STALL,
        CLOSE,
        CUT,
        WAIT,
        SLOW_DISK,
        ANA_CHANGE,
        NAMESPACE_CHANGE,
        /** A valid start for the admin queue, or for an I/O queue, so that an input can be all about what follows. */
        CONNECT
    }

    /** The next step follows before the target has had a turn. */
    static final int NO_WAIT = 4;

    private static final int CONNECTIONS = 4;
    private static final int MAX_STEPS = 64;
    private static final int RESERVATION_CONFLICT = 0x083;
    private static final Integer[] ANA_STATES = {
        AnaLog.OPTIMIZED, AnaLog.NON_OPTIMIZED, AnaLog.INACCESSIBLE, AnaLog.PERSISTENT_LOSS, AnaLog.CHANGING
    };

    private final TargetFixture target;
    private final World world;
    private final Input input;

    /** The last two belong to the well-behaved host. */
    private final RawHost[] hosts = new RawHost[CONNECTIONS + 2];

    private final List<String> refusals = new ArrayList<>();
    private final Command command = new Command();
    private byte[] data = {};

    TargetRun(TargetFixture target, Input input) {
        this.target = target;
        this.world = target.world;
        this.input = input;
    }

    List<String> run() {
        target.start(world.network);
        for (int steps = 0; steps < MAX_STEPS && input.hasMore(); steps++) {
            Step step = input.oneOf(Step.values());
            int where = input.u8();
            if (world.isTraced()) {
                world.show(step + " on connection " + where % CONNECTIONS);
            }
            take(step, where % CONNECTIONS);
            if ((where & NO_WAIT) == 0) {
                settle();
            }
        }
        target.storage.delayNanos = 0;
        target.setAnaState(AnaLog.OPTIMIZED);
        checkAnotherHostIsServed();
        open().forEach(host -> host.stall(false));
        await("an answer to every command", () -> open().allMatch(TargetRun::isAnswered));
        for (int i = 0; i < hosts.length; i++) {
            close(i);
        }
        target.stop();
        return refusals;
    }

    private void take(Step step, int connection) {
        if (hosts[connection] == null && step != Step.OPEN && step.compareTo(Step.CUT) <= 0) {
            open(connection, TargetSeeds.handshake(target.rdma, connection, 1, 0), TargetSeeds.READS);
        }
        RawHost host = hosts[connection];
        switch (step) {
            case OPEN -> open(connection, input.sparse(), input.u8());
            case CONNECT -> {
                open(connection, TargetSeeds.handshake(target.rdma, connection, 1, input.u8()), TargetSeeds.READS);
                for (TargetSeeds.Capsule capsule : TargetSeeds.start(target.rdma, connection)) {
                    hosts[connection].command(capsule.command(), capsule.data(), Flip.NONE);
                    settle();
                }
            }
            case COMMAND -> {
                command.readFrom(MemorySegment.ofArray(input.bytes(Command.BYTES)), 0);
                data = input.sparse();
                send(host, flip());
            }
            case REPEAT -> {
                for (int count = input.u8() % 48; count > 0; count--) {
                    command.id(command.id() + 1);
                    send(host, Flip.NONE);
                }
            }
            case DATA -> host.data(input.u16(), flip());
            case RAW -> host.raw(input.sparse());
            case STALL -> host.stall(input.u8() % 2 == 1);
            case CLOSE -> close(connection);
            case CUT -> host.cut();
            case WAIT -> world.pass(World.MILLISECOND << input.u8() % 18);
            case SLOW_DISK -> target.storage.delayNanos = World.MICROSECOND << input.u8() % 21;
            case ANA_CHANGE -> target.setAnaState(input.oneOf(ANA_STATES));
            case NAMESPACE_CHANGE -> target.toggleNamespace();
        }
    }

    private Flip flip() {
        return new Flip(input.u8(), input.u8());
    }

    private void send(RawHost host, Flip flip) {
        if (world.isTraced()) {
            world.show(command + " with " + data.length + " bytes, " + flip);
        }
        host.mayWait += command.opcode() == Opcode.ASYNC_EVENT_REQUEST || command.fuse() == 1 ? 1 : 0;
        host.command(command, data, flip);
    }

    private void checkAnotherHostIsServed() {
        int controllerId = 0;
        for (int queueId = 0; queueId < 2; queueId++) {
            open(
                    CONNECTIONS + queueId,
                    TargetSeeds.handshake(target.rdma, queueId, controllerId, 0),
                    TargetSeeds.READS);
            RawHost host = hosts[CONNECTIONS + queueId];
            for (TargetSeeds.Capsule capsule : TargetSeeds.probe(target.rdma, queueId, controllerId)) {
                int before = host.answers.size();
                host.command(capsule.command(), capsule.data(), Flip.NONE);
                await("an answer to a host that behaves", () -> host.answers.size() > before);
                int status = host.answers.getLast().status();
                if (!Status.isSuccess(status) && Status.code(status) != RESERVATION_CONFLICT) {
                    throw new AssertionError("a host that behaves was told " + Status.describe(status));
                }
            }
            controllerId = (int) host.answers.getFirst().result();
        }
    }

    private void open(int connection, byte[] handshake, int reads) {
        close(connection);
        hosts[connection] = target.rdma ? new RawRdmaHost(target, handshake, reads) : new RawTcpHost(world, handshake);
    }

    private void close(int connection) {
        RawHost host = hosts[connection];
        if (host != null) {
            for (Completion answer : host.answers) {
                if (!Status.isSuccess(answer.status())) {
                    refusals.add("command " + answer.commandId() + ": " + Status.describe(answer.status()));
                }
            }
            if (host.ended) {
                refusals.add("connection " + connection + " ended");
            }
            host.close();
            hosts[connection] = null;
        }
    }

    private static boolean isAnswered(RawHost host) {
        if (!host.desynchronized && !host.ended && host.answers.size() > host.sent) {
            throw new AssertionError(host.sent + " commands got " + host.answers.size() + " answers");
        }
        return host.desynchronized || host.ended || host.answers.size() >= host.sent - host.mayWait;
    }

    private Stream<RawHost> open() {
        return Arrays.stream(hosts).filter(Objects::nonNull);
    }

    private void await(String what, BooleanSupplier condition) {
        settle();
        for (long pause = World.MILLISECOND; !condition.getAsBoolean(); pause *= 2) {
            if (pause > 4 * TargetFixture.TIMEOUT_NANOS) {
                throw new AssertionError("waited in vain for " + what);
            }
            world.pass(pause);
            settle();
        }
    }

    /** Runs until the hosts have nothing more to do without waiting. */
    private void settle() {
        pump();
        do {
            world.pass(World.MILLISECOND);
        } while (pump());
    }

    private boolean pump() {
        boolean moved = false;
        for (RawHost host : hosts) {
            moved |= host != null && host.pump();
        }
        return moved;
    }
}
