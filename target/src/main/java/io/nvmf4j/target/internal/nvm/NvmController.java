package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.queue.QueueController;
import io.nvmf4j.target.internal.stats.IoMeter;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** What an {@link NvmQueuePair} needs from its controller. Any thread may call a method unless it says otherwise. */
public interface NvmController extends QueueController {
    String KEEP_ALIVE_EXPIRED = "its keep-alive timer expired";

    /** The host identifier, by which reservations know the host. */
    UUID hostId();

    /** Returns null if the nsid is not active for this controller. */
    @Nullable
    TargetNamespace activeNamespace(int nsid);

    /** The namespace's ANA state on the path to this controller. */
    int anaState(TargetNamespace namespace);

    /** False once the keep-alive deadline has passed, since the host may then have fenced this controller. */
    boolean mayWrite(long nowNanos);

    boolean isWriteCacheEnabled();

    IoMeter meter(PollGroup pollGroup);

    /** Executes a reservation command that has its data. Call it on the queue's reactor. */
    void executeReservationCommand(NvmRequest request, TargetNamespace namespace);

    /** Whether the controller has begun to end. Call it on the control reactor. */
    boolean isEnding();

    /** Logs that the transport has lost an I/O queue. Call it on the control reactor. */
    void onQueueLost(int queueId, String reason, DisconnectKind kind);
}
