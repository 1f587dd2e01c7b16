package io.nvmf4j.target.internal.admin;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.ControllerFeatures;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.ReservationCommands;
import io.nvmf4j.target.internal.queue.BufferPool;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.queue.Reply;
import io.nvmf4j.target.internal.queue.TargetRequest;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** An admin queue, which executes Property Get, Property Set and the admin commands. The control reactor owns it. */
public final class AdminQueuePair extends QueuePair<TargetRequest> {
    /** CAP.TO. A reset waits for the backend, so this is as long as a host's usual command timeout. */
    private static final Duration READY_TIMEOUT = Duration.ofSeconds(30);

    private final Registry registry;
    private @Nullable Controller attached;

    public AdminQueuePair(Setup setup, Registry registry) {
        super(setup, new TargetRequest[0]);
        this.registry = registry;
    }

    public void attach(Controller controller) {
        attached = controller;
        onAttached(controller);
    }

    @Override
    protected TargetRequest newRequest(BufferPool.Share storageShare) {
        return new TargetRequest(this, storageShare);
    }

    @Override
    protected int check(TargetRequest request) {
        Controller controller = Objects.requireNonNull(attached);
        Command command = request.slot.command;
        if (command.isFabrics()) {
            boolean known =
                    command.fabricsType() == Fabrics.PROPERTY_GET || command.fabricsType() == Fabrics.PROPERTY_SET;
            return known ? Status.SUCCESS : Status.INVALID_OPCODE | DO_NOT_RETRY;
        }
        // Keep Alive is always accepted, so that a host keeps its controller during a slow reset or shutdown.
        if (!controller.isReady() && command.opcode() != Opcode.KEEP_ALIVE) {
            return Status.COMMAND_SEQUENCE_ERROR | DO_NOT_RETRY;
        }
        long bytes = switch (command.opcode()) {
            case Opcode.IDENTIFY -> Admin.IDENTIFY_BYTES;
            case Opcode.GET_LOG_PAGE -> Admin.logLengthBytes(command);
            case Opcode.GET_FEATURES, Opcode.SET_FEATURES -> featureBytes(request);
            case Opcode.ABORT, Opcode.ASYNC_EVENT_REQUEST, Opcode.KEEP_ALIVE, VendorExtension.END_CONTROLLER -> 0;
            default -> -1;
        };
        if (bytes < 0 || bytes > registry.sizing.maxTransferBytes()) {
            return (bytes < 0 ? Status.INVALID_OPCODE : Status.INVALID_FIELD) | DO_NOT_RETRY;
        }
        request.transferBytes = (int) bytes;
        if (controller.subsystem.isDiscovery()) {
            request.storageShare = registry.discoveryShare;
        }
        return Status.SUCCESS;
    }

    /** An unknown feature may carry data. It must fail because it is unknown, and not because of its SGL length. */
    private static int featureBytes(TargetRequest request) {
        return Math.max(ControllerFeatures.transferBytes(request.slot.command), request.slot.describedBytes);
    }

    @Override
    protected void execute(TargetRequest request) {
        Controller controller = Objects.requireNonNull(attached);
        Command command = request.slot.command;
        switch (command.opcode()) {
            case Opcode.FABRICS -> respond(request, property(command, controller));
            case Opcode.IDENTIFY -> identify(request, controller);
            case Opcode.GET_LOG_PAGE -> {
                Reply reply = LogPages.answer(command, controller, registry);
                boolean acknowledges = reply.status() == Status.SUCCESS && !Admin.retainsEvent(command);
                int logId = Admin.logId(command);
                respond(request, reply);
                if (acknowledges) {
                    controller.events.onLogRead(logId);
                }
            }
            case Opcode.GET_FEATURES, Opcode.SET_FEATURES -> feature(request, controller);
            case Opcode.ASYNC_EVENT_REQUEST -> controller.events.onRequest(request);
            case Opcode.ABORT -> respond(request, abort(command, controller));
            case Opcode.KEEP_ALIVE -> respond(request, keepAlive(controller));
            case VendorExtension.END_CONTROLLER -> endController(request, controller);
            default -> throw new IllegalStateException("unchecked " + command);
        }
    }

    private void identify(TargetRequest request, Controller controller) {
        Command command = request.slot.command;
        CompletableFuture<Void> recorded = controller.namespaces.beforeIdentify(command);
        Runnable answer = () -> respond(request, Identify.answer(command, controller, registry));
        if (recorded.isDone()) {
            answer.run();
        } else {
            beginExecuting(request);
            Futures.always(recorded, task -> reactor.execute(task, cause -> onInternalError(request, cause)), answer);
        }
    }

    private void feature(TargetRequest request, Controller controller) {
        Command command = request.slot.command;
        if (ReservationCommands.isFeature(command)) {
            ReservationCommands.executeFeature(request, controller);
        } else if (command.opcode() == Opcode.GET_FEATURES) {
            respond(request, controller.features.get(command));
        } else {
            respond(request, controller.features.set(command));
        }
    }

    private static Reply property(Command command, Controller controller) {
        int offset = Fabrics.propertyOffset(command);
        if (Fabrics.propertyBytes(command) != (offset == Property.CAP ? Long.BYTES : Integer.BYTES)) {
            return Reply.refuse(Status.INVALID_FIELD);
        }
        if (command.fabricsType() == Fabrics.PROPERTY_SET) {
            if (offset != Property.CC) {
                return Reply.refuse(Status.INVALID_FIELD);
            }
            controller.properties.configure((int) Fabrics.propertyValue(command));
            return Reply.OK;
        }
        return switch (offset) {
            case Property.CAP -> Reply.of(Property.capabilities(controller.budget.maxEntries, READY_TIMEOUT));
            case Property.VS -> Reply.of(Identify.VERSION);
            case Property.CC -> Reply.of(Integer.toUnsignedLong(controller.properties.configuration()));
            case Property.CSTS -> Reply.of(controller.properties.status());
            default -> Reply.refuse(Status.INVALID_FIELD);
        };
    }

    /** Only an Asynchronous Event Request can be aborted. A result of 1 means "not aborted". */
    private static Reply abort(Command command, Controller controller) {
        int queueId = command.dword10() & 0xFFFF;
        int commandId = command.dword10() >>> 16;
        return Reply.of(queueId == 0 && controller.events.abort(commandId) ? 0 : 1);
    }

    private static Reply keepAlive(Controller controller) {
        return controller.restartKeepAlive(controller.keepAliveMillis())
                ? Reply.OK
                : Reply.refuse(Status.KEEP_ALIVE_EXPIRED);
    }

    private void endController(TargetRequest request, Controller sender) {
        Command command = request.slot.command;
        Controller old = registry.controllers()
                .filter(controller -> controller.serial == VendorExtension.controllerSerial(command))
                .findFirst()
                .orElse(null);
        if (VendorExtension.instance(command) != registry.instance || old != null && !mayEnd(sender, old)) {
            respond(request, Reply.refuse(Status.INVALID_FIELD));
        } else if (old == null) {
            respond(request, Reply.OK);
        } else {
            request.park();
            old.end(DisconnectReason.FENCED, "its host fenced it");
            Futures.always(old.ended, reactor, () -> {
                if (!isEnding()) {
                    respond(request, Reply.OK);
                }
            });
        }
    }

    private static boolean mayEnd(Controller sender, Controller old) {
        return old != sender
                && old.subsystemNqn.equals(sender.subsystemNqn)
                && old.hostNqn.equals(sender.hostNqn)
                && old.hostId.equals(sender.hostId);
    }

    /** A controller ends with its admin queue. Its I/O must stop at once, without waiting for this queue to drain. */
    @Override
    public void onDisconnected(String reason, DisconnectKind kind) {
        super.onDisconnected(reason, kind);
        if (attached != null && kind != DisconnectKind.ERROR) {
            attached.end(DisconnectReason.DISCONNECTED, reason);
        }
    }
}
