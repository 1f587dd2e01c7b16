package io.nvmf4j.initiator;

/** Receives the results of an {@link IoQueue}, on the thread that polls it. */
@FunctionalInterface
public interface CompletionHandler {
    /**
     * Called when an operation has ended. Its range of the buffer and its place in the queue are free again.
     *
     * @param status {@link IoStatus#OK}, or a failure that {@link IoStatus} explains
     */
    void onComplete(long tag, int status);
}
