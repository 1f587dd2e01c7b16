package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.BoundedExecutor;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.ConnectData;
import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Text;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Decides on Connect commands. The control reactor owns it; any thread may use {@link #cryptography} and {@link #random}.
 * A host NQN may be any text: spdk_nvme_perf sends none.
 */
final class Connector {
    /** The controller is null unless the reply is a success. */
    record Outcome(Reply reply, @Nullable Controller controller) {}

    private static final int CRYPTOGRAPHY_THREADS = 2;
    private static final int MAX_NAMES_LOGGED = 8;

    /** Whoever knows a host's name can make the target compute, so that gets few threads. */
    final Executor cryptography;

    private final Registry registry;
    private long lastSerial;

    Connector(Registry registry) {
        this.registry = registry;
        this.cryptography = new BoundedExecutor(registry.platform.blocking(), CRYPTOGRAPHY_THREADS);
    }

    RandomGenerator random() {
        return registry.platform.random();
    }

    Outcome connect(ServedQueue queue, Command command, ConnectData data) {
        int entries = Fabrics.queueEntries(command);
        ServedSubsystem subsystem = queue.port.offers(data.subsystemNqn()) ? registry.find(data.subsystemNqn()) : null;
        if (!queue.port.isAccepting()) {
            // With Do Not Retry, a host that met a stopping target would give its disk up for good.
            return new Outcome(Reply.tryLater(Status.CONNECT_CONTROLLER_BUSY), null);
        } else if (Fabrics.recordFormat(command) != 0) {
            return refuse(queue, Reply.refuse(Status.CONNECT_INCOMPATIBLE_FORMAT), "its Connect has an unknown format");
        } else if (subsystem == null) {
            return invalid(queue, Fabrics.BAD_SUBSYSTEM_NQN, whyNoSubsystem(data.subsystemNqn(), queue.port));
        } else if (!subsystem.spec().allows(data.hostNqn(), queue.port)) {
            return refuse(
                    queue,
                    Reply.refuse(Status.CONNECT_INVALID_HOST, Fabrics.BAD_HOST_NQN),
                    data.subsystemNqn() + " does not allow the host " + Text.quote(data.hostNqn())
                            + ": if it should, add that name with --allow-host or to allow_hosts; else correct the"
                            + " host's --hostnqn");
        } else if (entries < 2 || entries > queue.capacity) {
            return invalid(
                    queue,
                    Fabrics.BAD_QUEUE_SIZE,
                    "it asked for " + entries + " entries, not 2 to " + queue.capacity + ": change its --queue-size");
        } else if ((Fabrics.queueId(command) == 0) != (queue instanceof AdminQueue)) {
            return invalid(queue, Fabrics.BAD_QUEUE_ID, "its Connect is for another queue than its connection");
        }
        return switch (queue) {
            case AdminQueue admin -> createController(admin, subsystem, command, data);
            case IoQueue io -> joinController(io, subsystem, Fabrics.queueId(command), data);
        };
    }

    /** The names go to the log and the status alone. The host learns only what discovery shows it. */
    private String whyNoSubsystem(String nqn, Port port) {
        if (registry.find(nqn) != null) {
            return "this listener does not offer " + nqn
                    + ": connect to one that does, or add it to this listener's subsystems";
        }
        List<String> offered =
                registry.subsystems.keySet().stream().filter(port::offers).toList();
        String missing = "there is no subsystem " + Text.quote(nqn);
        if (offered.isEmpty()) {
            return missing + ", and this listener offers none: configure one";
        }
        int shown = Math.min(offered.size(), MAX_NAMES_LOGGED);
        return missing + ": correct the host's --nqn. This listener offers "
                + String.join(", ", offered.subList(0, shown))
                + (shown == offered.size() ? "" : " and " + (offered.size() - shown) + " more");
    }

    private Outcome createController(AdminQueue queue, ServedSubsystem subsystem, Command command, ConnectData data) {
        if (data.controllerId() != ConnectData.ANY_CONTROLLER) {
            return invalid(queue, Fabrics.BAD_CONTROLLER_ID, "it asked for a fixed controller id");
        }
        if (!subsystem.isDiscovery() && !queue.port.budget.hasRoomFor(data.hostNqn())) {
            return refuse(queue, Reply.tryLater(Status.CONNECT_CONTROLLER_BUSY), queue.port.budget.hostShortage());
        }
        int id = subsystem.nextControllerId();
        if (id == 0) {
            return refuse(
                    queue,
                    Reply.tryLater(Status.CONNECT_CONTROLLER_BUSY),
                    "every controller id of " + data.subsystemNqn()
                            + " is in use: widen --cntlid-range, or cntlid_min and cntlid_max");
        }
        Controller controller = new Controller(subsystem, id, ++lastSerial, data, queue, registry.lanes);
        registry.add(controller);
        controller.start(Fabrics.keepAliveMillis(command));
        if (subsystem.isDiscovery()) {
            queue.logs.refreshDiscovery(controller);
        }
        return accept(controller);
    }

    private static Outcome joinController(IoQueue queue, ServedSubsystem subsystem, int queueId, ConnectData data) {
        Controller controller = subsystem.controller(data.controllerId());
        if (controller == null
                || controller.port != queue.port
                || !controller.hostNqn.equals(data.hostNqn())
                || !controller.hostId.equals(data.hostId())) {
            // It may just have ended, and then the host must be free to start over.
            Reply reply = new Reply(Status.CONNECT_INVALID_PARAMETERS, Fabrics.BAD_CONTROLLER_ID, null);
            return refuse(queue, reply, "it has no controller " + data.controllerId());
        } else if (!controller.isReady()) {
            return refuse(queue, Reply.tryLater(Status.COMMAND_SEQUENCE_ERROR), "its controller is not enabled");
        } else if (subsystem.isDiscovery()
                || queueId > controller.grantQueues(subsystem.spec().maxIoQueues())) {
            return invalid(
                    queue, Fabrics.BAD_QUEUE_ID, "it was not granted queue " + queueId + ": lower its --nr-io-queues");
        } else if (!controller.join(queueId, queue)) {
            // The queue's last connection may still be draining.
            return new Outcome(Reply.tryLater(Status.COMMAND_SEQUENCE_ERROR), null);
        }
        return accept(controller);
    }

    private static Outcome accept(Controller controller) {
        int demand = controller.credentials() == null ? 0 : Fabrics.AUTHENTICATION_REQUIRED;
        return new Outcome(Reply.of(controller.id | demand), controller);
    }

    private static Outcome invalid(ServedQueue queue, int field, String reason) {
        return refuse(queue, Reply.refuse(Status.CONNECT_INVALID_PARAMETERS, field), reason);
    }

    private static Outcome refuse(ServedQueue queue, Reply reply, String reason) {
        queue.port.onRejected(queue.origin.remote(), reason);
        return new Outcome(reply, null);
    }
}
