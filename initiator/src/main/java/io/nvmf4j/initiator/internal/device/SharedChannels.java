package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.IoRequest;

/**
 * A device's first shared lane, which has a queue on every controller. It runs the operations for which another lane has
 * none. Immutable.
 */
public record SharedChannels(IoChannel lane, IoReactor worker) {
    /**
     * Runs the whole operation again, and ends it on its own lane's thread, which is the caller's. That is safe only while
     * none of its commands is under way or in doubt.
     */
    public void take(IoRequest request, IoChannel own) {
        HandedOffRequest copy = new HandedOffRequest(request.type, request.offsetBytes, request.lengthBytes);
        copy.region = request.region;
        copy.memoryOffsetBytes = request.memoryOffsetBytes;
        copy.flushNumber = request.flushNumber;
        copy.sourceOffsetBytes = request.sourceOffsetBytes;
        copy.reservation = request.reservation;
        copy.original = request;
        copy.channel = lane;
        copy.whenFinished = () -> own.post(() -> {
            request.outcome = copy.outcome;
            own.finish(request);
        });
        worker.submit(copy);
    }
}
