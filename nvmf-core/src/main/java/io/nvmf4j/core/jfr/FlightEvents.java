package io.nvmf4j.core.jfr;

import io.nvmf4j.proto.Command;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/**
 * The JDK Flight Recorder events of the host and the target. No event class is loaded until a recording has begun,
 * because loading one would initialise the recorder, or fail on a runtime without {@code jdk.jfr}. The static methods
 * are thread-safe. Each object that they return belongs to one thread.
 */
public final class FlightEvents {
    /** The status of a command whose connection ended before it completed. */
    public static final int UNANSWERED = -1;

    private static final boolean AVAILABLE = ModuleLayer.boot()
            .findModule("jdk.jfr")
            .filter(FlightEvents.class.getModule()::canRead)
            .isPresent();

    public interface Connect {
        /** The failure is null if the Connect succeeded. */
        void finish(@Nullable String subsystem, @Nullable String hostNqn, int controllerId, @Nullable String failure);
    }

    public interface Failover {
        /** The path is null if I/O gave up waiting for one. */
        void finish(@Nullable String path);
    }

    public interface Fence {
        /** The proof says how the controller was fenced. It is null if fencing was abandoned. */
        void finish(@Nullable String proof);
    }

    /** Times one command after another, and allocates only for one that was slow. */
    public interface CommandWatch {
        void start();

        /** Does nothing unless {@link #start} was called. */
        void stop(Command command, int status);
    }

    /** Which end reports. */
    public enum End {
        HOST("host"),
        TARGET("target");

        final String label;

        End(String label) {
            this.label = label;
        }
    }

    private FlightEvents() {}

    public static Connect connect(End end, String peer) {
        return mayRecord() ? ConnectEvent.start(end, peer) : (_, _, _, _) -> {};
    }

    public static Failover failover(String from, String reason) {
        return mayRecord() ? FailoverEvent.start(from, reason) : _ -> {};
    }

    public static Fence fence(String path, int controllerId) {
        return mayRecord() ? FenceEvent.start(path, controllerId) : _ -> {};
    }

    /** Whether slow commands are being recorded. With no recording this costs one load, so the data path may ask. */
    public static boolean timesCommands() {
        return mayRecord() && SlowCommandEvent.isWanted();
    }

    /** Call this only if {@link #timesCommands} returned true. */
    public static CommandWatch commandWatch(End end, String peer, int controllerId, int queueId) {
        return SlowCommandEvent.watch(end, peer, controllerId, queueId);
    }

    private static boolean mayRecord() {
        return AVAILABLE && FlightRecorder.isInitialized();
    }
}
