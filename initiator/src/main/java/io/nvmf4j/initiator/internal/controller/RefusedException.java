package io.nvmf4j.initiator.internal.controller;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Nqn;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** The target answered a step of the control path, but with an error or with something that we cannot accept. */
public final class RefusedException extends IOException {
    private static final long serialVersionUID = 1;

    /** The NVMe status code, or -1 if it is the host that refuses. */
    private final int statusCode;

    /** Whether connecting again would be pointless or unsafe. */
    private final boolean isPermanent;

    private RefusedException(String message, int statusCode, boolean isPermanent) {
        super(message);
        this.statusCode = statusCode;
        this.isPermanent = isPermanent;
    }

    public static RefusedException ofStatus(int status) {
        return new RefusedException("the target answered " + Status.describe(status), Status.code(status), false);
    }

    public static RefusedException permanent(String message) {
        return new RefusedException(message, -1, true);
    }

    static RefusedException permanent(Diagnosis diagnosis) {
        return permanent(diagnosis.message()).because(diagnosis);
    }

    /** Explains a failed Connect. It is never permanent for an I/O queue, which may only have lost its controller. */
    public static RefusedException ofConnect(Completion completion, int queueId, String nqn, Options options) {
        int status = completion.status();
        int field = (int) completion.result() & 0x1_FFFF; // Invalid Attributes (IATTR) and Parameter Offset (IPO).
        Diagnosis reason = switch (Status.code(status)) {
            case Status.CONNECT_INVALID_HOST -> hostNotAllowed(nqn, options);
            case Status.CONNECT_CONTROLLER_BUSY ->
                FailureCause.TARGET_FULL.seen(
                        "the target has no room for another controller or queue", "disconnect a host, or see its log");
            case Status.CONNECT_INVALID_PARAMETERS ->
                switch (field) {
                    case Fabrics.BAD_SUBSYSTEM_NQN -> unknownSubsystem(nqn);
                    case Fabrics.BAD_HOST_NQN -> hostNotAllowed(nqn, options);
                    case Fabrics.BAD_HOST_ID -> other("the target rejects the host id " + options.hostId());
                    case Fabrics.BAD_CONTROLLER_ID -> other("the target no longer knows this controller");
                    case Fabrics.BAD_QUEUE_ID -> other("the target rejects the queue id " + queueId);
                    case Fabrics.BAD_QUEUE_SIZE ->
                        FailureCause.CONNECT_FAILED.seen("the target rejects the queue size", "try a smaller one");
                    default -> other("the target rejects the field at 0x" + Integer.toHexString(field));
                };
            default -> other("the target refuses queue " + queueId);
        };
        String message = reason.message() + ". It answered " + Status.describe(status);
        boolean isPermanent = queueId == 0 && !Status.mayRetry(status);
        return new RefusedException(message, Status.code(status), isPermanent).because(reason);
    }

    public static boolean isPermanent(Throwable failure) {
        return failure instanceof RefusedException refusal
                ? refusal.isPermanent
                : failure.getCause() != null && isPermanent(failure.getCause());
    }

    /** The NVMe status code that caused a failure, or -1 if it has none. */
    public static int statusCodeOf(Throwable failure) {
        if (failure instanceof RefusedException refusal) {
            return refusal.statusCode;
        }
        return failure.getCause() == null ? -1 : statusCodeOf(failure.getCause());
    }

    /** Replaces a failure that has an NVMe status by the fallback. It is for commands that a target may lack. */
    static <T> CompletableFuture<T> ifRefused(CompletableFuture<T> command, Supplier<CompletableFuture<T>> fallback) {
        return command.exceptionallyCompose(
                failure -> statusCodeOf(failure) < 0 ? failedFuture(failure) : fallback.get());
    }

    private RefusedException because(Diagnosis diagnosis) {
        initCause(diagnosis.failure());
        return this;
    }

    private static Diagnosis unknownSubsystem(String nqn) {
        return nqn.equals(Nqn.DISCOVERY)
                ? FailureCause.NO_DISCOVERY.seen(
                        "the target has no discovery service at this port",
                        "add the subsystem's NQN to the address, or ask at the service's own port, which on TCP is often 8009")
                : FailureCause.WRONG_NQN.seen(
                        "the target has no subsystem " + Text.quote(nqn) + " at this address",
                        "'nvmf4j discover' lists those that it has");
    }

    private static Diagnosis hostNotAllowed(String nqn, Options options) {
        return FailureCause.HOST_NOT_ALLOWED.seen(
                "the host " + Text.quote(options.hostNqn()) + " is not allowed to use " + Text.quote(nqn),
                "add it to the subsystem's allowed hosts, or connect under a host NQN that is listed");
    }

    private static Diagnosis other(String seen) {
        return FailureCause.CONNECT_FAILED.seen(seen, "see its log");
    }
}
