package io.nvmf4j.target.internal.fabrics;

import io.nvmf4j.core.concurrent.BoundedExecutor;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.TransportDevice;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.internal.controller.TargetSubsystem;
import io.nvmf4j.target.internal.nvm.NvmQueuePair;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.queue.Reply;
import io.nvmf4j.target.internal.sizing.QueueBudget;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Accepts or refuses Connect commands. The control reactor owns it; any thread may use {@link #cryptography} and {@link
 * #random}. The host NQN is not validated, because spdk_nvme_perf sends an empty one.
 */
public final class ConnectHandler {
    /**
     * @param controller null unless the reply is a success
     * @param refusal the reason to log, if there is one
     */
    record Outcome(
            Reply reply,
            @Nullable Controller controller,
            @Nullable String refusal) {}

    private static final int CRYPTOGRAPHY_THREADS = 2;
    private static final int MAX_NAMES_LOGGED = 8;

    /** Runs the DH-HMAC-CHAP arithmetic. Anyone who knows a host's NQN can cause that work, so it gets few threads. */
    final Executor cryptography;

    private final Registry registry;

    public ConnectHandler(Registry registry) {
        this.registry = registry;
        this.cryptography = new BoundedExecutor(registry.platform.blocking(), CRYPTOGRAPHY_THREADS);
    }

    RandomGenerator random() {
        return registry.platform.random();
    }

    Outcome connect(QueuePair<?> queue, ListenerAcceptor acceptor, Command command, ConnectData data) {
        // With Do Not Retry, a host that met a stopping target would give its disk up for good.
        Outcome outcome = acceptor.isAccepting()
                ? decide(queue, acceptor.listener, command, data)
                : new Outcome(Reply.tryLater(Status.CONNECT_CONTROLLER_BUSY), null, null);
        if (outcome.refusal != null) {
            acceptor.onRejected(queue.origin.remote(), outcome.refusal);
        }
        return outcome;
    }

    private Outcome decide(QueuePair<?> queue, TargetListener listener, Command command, ConnectData data) {
        int entries = Fabrics.queueEntries(command);
        TargetSubsystem subsystem =
                listener.offers(data.subsystemNqn()) ? registry.findSubsystem(data.subsystemNqn()) : null;
        if (Fabrics.recordFormat(command) != 0) {
            return refuse(Reply.refuse(Status.CONNECT_INCOMPATIBLE_FORMAT), "its Connect has an unknown format");
        } else if (subsystem == null) {
            return invalid(Fabrics.BAD_SUBSYSTEM_NQN, whyNoSubsystem(data.subsystemNqn(), listener));
        } else if (!subsystem.spec().allows(data.hostNqn(), listener.isLoopback())) {
            return refuse(
                    Reply.refuse(Status.CONNECT_INVALID_HOST, Fabrics.BAD_HOST_NQN),
                    data.subsystemNqn() + " does not allow the host " + Text.quote(data.hostNqn())
                            + ": if it should, add that name with --allow-host or to allow_hosts; else correct the"
                            + " host's --hostnqn");
        } else if (entries < 2 || entries > queue.capacity) {
            return invalid(
                    Fabrics.BAD_QUEUE_SIZE,
                    "it asked for " + entries + " entries, not 2 to " + queue.capacity + onDevice(queue)
                            + ": change its --queue-size");
        } else if ((Fabrics.queueId(command) == 0) != queue.isAdmin()) {
            return invalid(Fabrics.BAD_QUEUE_ID, "its Connect is for another queue than its connection");
        }
        return queue instanceof NvmQueuePair io
                ? joinController(io, listener, subsystem, Fabrics.queueId(command), data)
                : createController(queue, listener, subsystem, command, data);
    }

    /** The text goes only to the log and the status. The host learns no more than discovery shows it. */
    private String whyNoSubsystem(String nqn, TargetListener listener) {
        if (registry.findSubsystem(nqn) != null) {
            return "this listener does not offer " + nqn
                    + ": connect to one that does, or add it to this listener's subsystems";
        }
        List<String> offered =
                registry.subsystems().keySet().stream().filter(listener::offers).toList();
        String missing = "there is no subsystem " + Text.quote(nqn);
        if (offered.isEmpty()) {
            return missing + ", and this listener offers none: configure one";
        }
        int shown = Math.min(offered.size(), MAX_NAMES_LOGGED);
        return missing + ": correct the host's --nqn. This listener offers "
                + String.join(", ", offered.subList(0, shown))
                + (shown == offered.size() ? "" : " and " + (offered.size() - shown) + " more");
    }

    private Outcome createController(
            QueuePair<?> queue, TargetListener listener, TargetSubsystem subsystem, Command command, ConnectData data) {
        if (data.controllerId() != ConnectData.ANY_CONTROLLER) {
            return invalid(Fabrics.BAD_CONTROLLER_ID, "it asked for a fixed controller id");
        }
        QueueBudget budget = listener.budgets.of(queue.origin.device());
        if (!subsystem.isDiscovery() && !budget.hasRoomFor(data.hostNqn())) {
            return refuse(Reply.tryLater(Status.CONNECT_CONTROLLER_BUSY), budget.hostShortage());
        }
        int id = subsystem.nextControllerId();
        if (id == 0) {
            return refuse(
                    Reply.tryLater(Status.CONNECT_CONTROLLER_BUSY),
                    "every controller id of " + data.subsystemNqn()
                            + " is in use: widen --cntlid-range, or cntlid_min and cntlid_max");
        }
        return accept(registry.addController(subsystem, id, command, data, queue, listener));
    }

    private static Outcome joinController(
            NvmQueuePair queue, TargetListener listener, TargetSubsystem subsystem, int queueId, ConnectData data) {
        Controller controller = subsystem.controller(data.controllerId());
        if (controller == null
                || controller.listener != listener
                || !controller.hostNqn.equals(data.hostNqn())
                || !controller.hostId.equals(data.hostId())) {
            // No Do Not Retry: the controller may just have ended, and then the host must be free to start over.
            Reply reply = new Reply(Status.CONNECT_INVALID_PARAMETERS, Fabrics.BAD_CONTROLLER_ID, null);
            return refuse(reply, "it has no controller " + data.controllerId());
        } else if (!controller.isReady()) {
            return refuse(Reply.tryLater(Status.COMMAND_SEQUENCE_ERROR), "its controller is not enabled");
        } else if (subsystem.isDiscovery()
                || queueId > controller.grantQueues(subsystem.spec().maxIoQueues())) {
            return invalid(Fabrics.BAD_QUEUE_ID, "it was not granted queue " + queueId + ": lower its --nr-io-queues");
        }
        QueueBudget budget = listener.budgets.of(queue.origin.device());
        if (budget.inCapsuleBytes < controller.budget.inCapsuleBytes) {
            return invalid(
                    Fabrics.BAD_QUEUE_ID,
                    "its controller takes " + controller.budget.inCapsuleBytes + " bytes in a capsule, which a queue"
                            + onDevice(queue) + " cannot: connect all its queues through one device, or set"
                            + " in_capsule_data_size = 0");
        } else if (budget != controller.budget) {
            if (!budget.tryAdopt()) {
                return refuse(
                        Reply.tryLater(Status.CONNECT_CONTROLLER_BUSY),
                        "its controller is on another device, and there is no room for its queue" + onDevice(queue));
            }
            Futures.always(queue.closed, Runnable::run, budget::releaseAdopted);
        }
        if (!controller.addIoQueue(queueId, queue)) {
            // The queue's last connection may still be draining.
            return new Outcome(Reply.tryLater(Status.COMMAND_SEQUENCE_ERROR), null, null);
        }
        return accept(controller);
    }

    private static String onDevice(QueuePair<?> queue) {
        TransportDevice device = queue.origin.device();
        return device == null ? "" : " on " + device.name();
    }

    private static Outcome accept(Controller controller) {
        int demand = controller.credentials() == null ? 0 : Fabrics.AUTHENTICATION_REQUIRED;
        return new Outcome(Reply.of(controller.id | demand), controller, null);
    }

    private static Outcome invalid(int field, String reason) {
        return refuse(Reply.refuse(Status.CONNECT_INVALID_PARAMETERS, field), reason);
    }

    private static Outcome refuse(Reply reply, String reason) {
        return new Outcome(reply, null, reason);
    }
}
