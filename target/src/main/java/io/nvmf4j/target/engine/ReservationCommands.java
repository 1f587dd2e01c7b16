package io.nvmf4j.target.engine;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static java.util.concurrent.CompletableFuture.completedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.proto.Admin;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.ReservationRequest;
import io.nvmf4j.proto.ReservationStatus;
import io.nvmf4j.proto.Status;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Takes the reservation commands and features from their queues to a namespace's {@link Reservations}, and back. */
final class ReservationCommands {
    private ReservationCommands() {}

    /** Checks an I/O command, and sets its {@code transferBytes}. */
    static int check(Request request, ServedNamespace namespace, int maxTransferBytes) {
        Command command = request.slot.command;
        if (!namespace.sharing.reservations().offered) {
            return Status.INVALID_OPCODE | DO_NOT_RETRY;
        } else if (command.opcode() != Opcode.RESERVATION_REPORT) {
            request.transferBytes = ReservationRequest.dataBytes(command.opcode());
            return Status.SUCCESS;
        } else if (!ReservationStatus.isExtended(command)) {
            return Status.HOST_ID_INCONSISTENT | DO_NOT_RETRY;
        } else if (ReservationStatus.lengthBytes(command) > maxTransferBytes) {
            return Status.INVALID_FIELD | DO_NOT_RETRY;
        }
        request.transferBytes = (int) ReservationStatus.lengthBytes(command);
        return Status.SUCCESS;
    }

    static void execute(Request request, Controller controller, Sharing sharing) {
        Reservations reservations = sharing.reservations();
        Command command = request.slot.command;
        if (command.opcode() == Opcode.RESERVATION_REPORT) {
            answerLater(request, () -> completedFuture(reservations.report(controller.subsystem)));
            return;
        }
        ReservationRequest asked = ReservationRequest.readFrom(command, request.data.slice());
        int nsid = command.nsid();
        if (asked == null) {
            request.queue.respond(request, Reply.refuse(Status.INVALID_FIELD));
        } else {
            answerLater(
                    request, () -> reservations.run(asked, controller, nsid, sharing.gates(), () -> request.aborted));
        }
    }

    /** Whether a Get or Set Features is about reservations. */
    static boolean isFeature(Command command) {
        int id = Admin.featureId(command);
        return id == Admin.FEATURE_RESERVATION_MASK || id == Admin.FEATURE_RESERVATION_PERSISTENCE;
    }

    static void executeFeature(Request request, Controller controller) {
        answerLater(request, () -> feature(request.slot.command, controller));
    }

    private static CompletableFuture<Reply> feature(Command command, Controller controller) {
        boolean sets = command.opcode() == Opcode.SET_FEATURES;
        boolean aboutMask = Admin.featureId(command) == Admin.FEATURE_RESERVATION_MASK;
        ReservationNotices notices = controller.events.reservationNotices;
        List<ServedNamespace> named = controller.subsystem.namespaces().stream()
                .filter(namespace ->
                        namespace.spec.nsid() == command.nsid() || sets && command.nsid() == Command.ALL_NAMESPACES)
                .filter(namespace -> namespace.sharing.reservations().offered
                        && controller.namespaces.active(namespace.spec.nsid()) != null)
                .toList();
        if (named.isEmpty()) {
            return completedFuture(Reply.refuse(Status.INVALID_FIELD));
        } else if (!sets) {
            boolean persistent = named.getFirst().sharing.reservations().isPersistent();
            return completedFuture(Reply.of(aboutMask ? notices.mask(command.nsid()) : persistent ? 1 : 0));
        } else if (Admin.savesFeature(command)) {
            return completedFuture(Reply.refuse(Status.FEATURE_NOT_SAVEABLE));
        } else if (aboutMask) {
            named.forEach(namespace -> notices.setMask(namespace.spec.nsid(), Admin.featureValue(command)));
            return completedFuture(Reply.OK);
        }
        boolean persists = (Admin.featureValue(command) & 1) != 0;
        return named.stream()
                .map(namespace -> namespace.sharing.reservations().setPersistent(persists, controller))
                .reduce(
                        completedFuture(Reply.OK),
                        (all, next) -> all.thenCombine(next, (one, other) -> one.equals(Reply.OK) ? other : one));
    }

    /** Runs a step on the control reactor. The queue outlives it, so a host that fences its controller waits for it. */
    private static void answerLater(Request request, Supplier<CompletableFuture<Reply>> step) {
        ServedQueue queue = request.queue;
        queue.beginExecuting(request);
        CompletableFuture<Reply> reply = Futures.done().thenComposeAsync(_ -> step.get(), queue.port.control());
        Futures.always(
                reply,
                queue.lane.reactor,
                () -> queue.respond(
                        request,
                        reply.isCompletedExceptionally() ? Reply.refuse(Status.INTERNAL_ERROR) : reply.join()));
    }
}
