package io.nvmf4j.target.internal.queue;

/** What a {@link QueuePair} needs from the controller that it belongs to. */
public interface QueueController {
    /** The controller ID (CNTLID). */
    int id();

    /** The account that this controller's buffers on that poll group are charged to. Any thread may ask. */
    BufferAccount account(PollGroup pollGroup);

    /** Ends the controller and logs a warning. Call it on the control reactor. */
    void fail(DisconnectReason cause, String reason);
}
