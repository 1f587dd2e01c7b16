package io.nvmf4j.interop.sim;

import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The faults that a run can inject. */
enum Fault {
    CUT_PATH,
    CUT_ONE_CONNECTION,
    BLACK_HOLE,
    /** The hosts see their connections reset, while what they sent arrives much later. */
    LATE_DELIVERY,
    /** Every path is black-holed until the pending calls have given up. */
    LASTING_OUTAGE,
    LATE_DMA,
    FLIPPED_BIT,
    DEVICE_REMOVAL,
    /** A device reports DEVICE_FATAL, and is reset later. */
    FATAL_DEVICE,
    /** A queue pair, a completion queue or a shared receive queue fails. */
    FATAL_QUEUE,
    PORT_DOWN,
    SLOW_CONTROL_CALLS,
    EMPTY_SHARED_RECEIVE_QUEUE,
    PAUSE_HOST,
    PAUSE_TARGET,
    PAUSE_ONE_THREAD,
    SLOW_DISK,
    FAILING_DISK,
    FULL_DISK,
    FAILED_SYNC,
    TRUNCATED_STORAGE,
    REPLACED_STORAGE,
    MISSING_STORAGE,
    ANA_CHANGE,
    REBOOT,
    RESTART_ONTO_OTHER_STORAGE,
    // From here on they are gentle.
    CLEAN_RESTART,
    KILL,
    KILLED_CLIENT,
    EXCHANGED_NSIDS,
    REPLACED_BACKEND,
    ADDED_NAMESPACE,
    REMOVED_NAMESPACE,
    REMOVED_SUBSYSTEM,
    GROWN_NAMESPACE,
    DENIED_HOST,
    REQUIRED_KEY,
    REMOVED_LISTENER,
    OTHER_ANA_GROUP,
    /** An iWARP peer writes with every key of the target's device. */
    ROGUE_PEER,
    RATE_LIMIT;

    /** The faults that must not make a call fail, unless they remove the call's own disk. */
    static final List<Fault> GENTLE = Stream.concat(
                    EnumSet.range(CLEAN_RESTART, RATE_LIMIT).stream(), Stream.of(CLEAN_RESTART, KILL))
            .toList();

    /**
     * Some are listed twice to be more likely: those that lose data or leave writes in flight, and those that
     * seldom find something to break, such as a connection with digests or a shared receive queue.
     */
    static final List<Fault> ANY = Stream.of(
                    Stream.of(values()),
                    Stream.of(LATE_DELIVERY, SLOW_DISK, FAILED_SYNC, REBOOT, KILL, KILLED_CLIENT),
                    Stream.of(FLIPPED_BIT, FATAL_QUEUE, EMPTY_SHARED_RECEIVE_QUEUE))
            .flatMap(some -> some)
            .toList();

    boolean needsRdma() {
        return this == ROGUE_PEER
                || EnumSet.range(DEVICE_REMOVAL, EMPTY_SHARED_RECEIVE_QUEUE).contains(this);
    }

    String label() {
        return "fault: " + name().toLowerCase(Locale.ROOT).replace('_', ' ');
    }
}
