package io.nvmf4j.target.internal.controller;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.nvm.ReservationLog;
import io.nvmf4j.proto.nvm.ReservationRequest;
import io.nvmf4j.proto.nvm.ReservationState;
import io.nvmf4j.proto.nvm.ReservationStatus;
import io.nvmf4j.target.internal.nvm.NvmQueuePair;
import io.nvmf4j.target.internal.nvm.NvmRequest;
import io.nvmf4j.target.internal.nvm.Reservations;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.queue.Reply;
import io.nvmf4j.target.internal.queue.TargetRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Executes the reservation commands and features on the control reactor, and completes them on their own queues. */
public final class ReservationCommands {
    private ReservationCommands() {}

    static void execute(NvmRequest request, Controller sender, TargetNamespace namespace) {
        Command command = request.slot.command;
        if (command.opcode() == Opcode.RESERVATION_REPORT) {
            answerLater(request, () -> completedFuture(report(namespace.reservations, sender.subsystem)));
            return;
        }
        ReservationRequest asked = ReservationRequest.readFrom(command, request.data.slice());
        if (asked == null) {
            request.respond(Reply.refuse(Status.INVALID_FIELD));
            return;
        }
        boolean aborts = asked.action() == ReservationRequest.Action.PREEMPT_AND_ABORT;
        answerLater(
                request,
                () -> namespace
                        .reservations
                        .apply(asked, request, sender, change -> announce(change, aborts, sender.subsystem, namespace))
                        .thenCompose(status -> (aborts && status == Status.SUCCESS
                                        ? namespace.drainWrites()
                                        : Futures.done())
                                .thenApply(_ -> replyTo(status))));
    }

    /** A host has one entry, which names its newest controller. */
    private static Reply report(Reservations reservations, TargetSubsystem subsystem) {
        List<Controller> controllers = subsystem.controllers();
        return Reply.of(ReservationStatus.of(
                        reservations.state(),
                        host -> controllers.stream()
                                .filter(controller -> controller.hostId.equals(host) && controller.isReady())
                                .reduce((one, other) -> one.serial > other.serial ? one : other)
                                .map(controller -> controller.id)
                                .orElse(ReservationStatus.NO_CONTROLLER))
                .encode());
    }

    /**
     * Notifies the hosts that a change affects. After a Preempt and Abort, the future completes once no command that a
     * preempted host has sent so far can take another step.
     */
    private static CompletableFuture<Void> announce(
            ReservationState.Change change, boolean aborts, TargetSubsystem subsystem, TargetNamespace namespace) {
        List<NvmQueuePair> preempted = new ArrayList<>();
        for (Controller controller : subsystem.controllers()) {
            Integer notice = change.notices().get(controller.hostId);
            if (notice != null) {
                controller.events.reservationNotices.add(namespace.spec.nsid(), notice);
                if (aborts && change.status() == Status.SUCCESS && notice == ReservationLog.REGISTRATION_PREEMPTED) {
                    preempted.addAll(controller.ioQueues());
                }
            }
        }
        return Futures.all(preempted.stream()
                .map(queue -> Futures.run(queue.reactor, () -> queue.abortCommandsUnder(namespace.reservations))));
    }

    private static Reply replyTo(int status) {
        return status == Status.SUCCESS ? Reply.OK : Reply.refuse(status);
    }

    /** Whether a Get or Set Features is about reservations. */
    public static boolean isFeature(Command command) {
        int id = Admin.featureId(command);
        return id == Admin.FEATURE_RESERVATION_MASK || id == Admin.FEATURE_RESERVATION_PERSISTENCE;
    }

    public static void executeFeature(TargetRequest request, Controller controller) {
        answerLater(request, () -> feature(request.slot.command, controller));
    }

    private static CompletableFuture<Reply> feature(Command command, Controller controller) {
        boolean sets = command.opcode() == Opcode.SET_FEATURES;
        boolean aboutMask = Admin.featureId(command) == Admin.FEATURE_RESERVATION_MASK;
        ReservationNotices notices = controller.events.reservationNotices;
        List<TargetNamespace> named = controller.subsystem.namespaces().stream()
                .filter(namespace ->
                        namespace.spec.nsid() == command.nsid() || sets && command.nsid() == Command.ALL_NAMESPACES)
                .filter(namespace ->
                        namespace.reservations.offered && controller.namespaces.active(namespace.spec.nsid()) != null)
                .toList();
        if (named.isEmpty()) {
            return completedFuture(Reply.refuse(Status.INVALID_FIELD));
        } else if (!sets) {
            boolean persistent = named.getFirst().reservations.state().persistent();
            return completedFuture(Reply.of(aboutMask ? notices.mask(command.nsid()) : persistent ? 1 : 0));
        } else if (Admin.savesFeature(command)) {
            return completedFuture(Reply.refuse(Status.FEATURE_NOT_SAVEABLE));
        } else if (aboutMask) {
            named.forEach(namespace -> notices.setMask(namespace.spec.nsid(), Admin.featureValue(command)));
            return completedFuture(Reply.OK);
        }
        boolean persists = (Admin.featureValue(command) & 1) != 0;
        return named.stream()
                .map(namespace -> namespace
                        .reservations
                        .setPersistent(persists, controller)
                        .thenApply(ReservationCommands::replyTo))
                .reduce(
                        completedFuture(Reply.OK),
                        (all, next) -> all.thenCombine(next, (one, other) -> one.equals(Reply.OK) ? other : one));
    }

    /** Runs a step on the control reactor. The command counts as executing, so that a fence waits for it. */
    private static void answerLater(TargetRequest request, Supplier<CompletableFuture<Reply>> step) {
        QueuePair<?> queue = request.queue;
        queue.beginExecuting(request);
        CompletableFuture<Reply> reply = Futures.done().thenComposeAsync(_ -> step.get(), queue.control);
        Futures.always(
                reply,
                queue.reactor,
                () -> request.respond(
                        reply.isCompletedExceptionally() ? Reply.refuse(Status.INTERNAL_ERROR) : reply.join()));
    }
}
