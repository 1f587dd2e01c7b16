package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.internal.io.IoRequest;
import org.jspecify.annotations.Nullable;

/** A request that a user made, through any of the three APIs. */
abstract class ApiRequest extends IoRequest {
    /** The table in which the request has marked a range of the user's buffer busy, or null if it uses no buffer. */
    @Nullable
    BusyRanges busy;

    final void use(BusyRanges table, long bufferOffsetBytes) {
        if (busy != table) {
            busy = table;
            region = table.buffer.region;
        }
        memoryOffsetBytes = bufferOffsetBytes;
    }
}
