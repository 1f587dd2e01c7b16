package io.nvmf4j.rdma.target;

/**
 * Moves one queue's data between the buffer pool and the host, by RDMA READ and WRITE. The queue's reactor owns it.
 *
 * <p>It posts no more READs than the connection allows at once. A device would take more, but it works through its send
 * queue in order, so every response behind them would wait.
 */
sealed interface DataTransfers permits DirectTransfers, StagedTransfers {
    /** Starts to fetch the slot's data. */
    void fetch(TargetSlot slot);

    /** A READ for this slot has completed. Returns whether all of the slot's data is now in the pool. */
    boolean onReadCompleted(TargetSlot slot);

    /** Writes the slot's data if it has any, and then calls {@link RdmaTargetQueue#sendResponse}, now or later. */
    void respond(TargetSlot slot);

    /** A WRITE that was posted with {@link RdmaTargetQueue#STAGED_WRITE} has completed. */
    default void onWriteCompleted() {}

    /** Requests have completed. Returns whether it may have added others to the send queue. */
    boolean resume();

    /** The queue has drained. */
    default void close() {}
}
