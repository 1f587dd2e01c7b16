package io.nvmf4j.initiator.internal;

/**
 * A device's first shared lane, which has a queue on every controller. It runs the operations for which another lane has
 * none. Immutable.
 */
record StandIn(Lane lane, Worker worker) {
    /**
     * Runs the whole operation again, and ends it on its own lane's thread, which is the caller's. That is safe only while
     * none of its commands is under way or in doubt.
     */
    void take(Operation operation, Lane own) {
        Request copy = new Request(operation.kind, operation.offsetBytes, operation.lengthBytes);
        copy.region = operation.region;
        copy.memoryOffsetBytes = operation.memoryOffsetBytes;
        copy.flushNumber = operation.flushNumber;
        copy.sourceOffsetBytes = operation.sourceOffsetBytes;
        copy.reservation = operation.reservation;
        copy.original = operation;
        copy.lane = lane;
        copy.whenFinished = () -> own.post(() -> {
            operation.outcome = copy.outcome;
            own.finish(operation);
        });
        worker.submit(copy);
    }
}
