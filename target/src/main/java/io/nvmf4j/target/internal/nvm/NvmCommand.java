package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.proto.Opcode;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The I/O commands that the target supports, by the way in which they are executed. */
public enum NvmCommand {
    READ(Operation.READ, false),
    WRITE(Operation.WRITE, false),
    FLUSH(Operation.FLUSH, false),
    WRITE_ZEROES(Operation.WRITE_ZEROES, false),
    DATASET_MANAGEMENT(Operation.DISCARD, false),
    COMPARE(Operation.READ, true),
    COPY(Operation.WRITE, true),
    /** The Write of a fused pair, which executes for both commands. */
    COMPARE_AND_WRITE(Operation.WRITE, true),
    /** Reservation Register, Report, Acquire or Release. None of them reaches the backend. */
    RESERVATION(null, false);

    /** Whether it reads blocks without changing any. */
    final boolean reads;

    /** Whether it changes the namespace's data. */
    public final boolean writes;

    /** Whether a {@link MultiStepCommand} executes it. */
    final boolean isMultiStep;

    private final @Nullable Operation operation;

    NvmCommand(@Nullable Operation operation, boolean isMultiStep) {
        this.operation = operation;
        this.reads = operation == Operation.READ;
        this.writes = operation != null && operation != Operation.READ && operation != Operation.FLUSH;
        this.isMultiStep = isMultiStep;
    }

    /** Returns null for an opcode that is not supported. */
    public static @Nullable NvmCommand of(int opcode) {
        return switch (opcode) {
            case Opcode.READ -> READ;
            case Opcode.WRITE -> WRITE;
            case Opcode.FLUSH -> FLUSH;
            case Opcode.WRITE_ZEROES -> WRITE_ZEROES;
            case Opcode.DATASET_MANAGEMENT -> DATASET_MANAGEMENT;
            case Opcode.COMPARE -> COMPARE;
            case Opcode.COPY -> COPY;
            case Opcode.RESERVATION_REGISTER,
                    Opcode.RESERVATION_REPORT,
                    Opcode.RESERVATION_ACQUIRE,
                    Opcode.RESERVATION_RELEASE -> RESERVATION;
            default -> null;
        };
    }

    /** The backend operation that executes it. A multi-step command is counted as this operation in the statistics. */
    Operation operation() {
        return Objects.requireNonNull(operation);
    }
}
