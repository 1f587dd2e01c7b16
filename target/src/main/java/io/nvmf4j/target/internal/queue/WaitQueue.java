package io.nvmf4j.target.internal.queue;

/** A place where parked commands wait, such as a rate limit or a range lock. */
public interface WaitQueue {
    /** Removes a command without resuming it, and returns whether it was waiting here. */
    boolean cancel(TargetRequest request);
}
