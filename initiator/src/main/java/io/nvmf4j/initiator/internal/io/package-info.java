/**
 * The data path, which turns requests into NVMe commands and retries them. It runs on the thread that owns the channel,
 * without locks or allocation for a read or write. Start at {@code IoChannel.submit}, then {@code IoQueuePair}.
 */
package io.nvmf4j.initiator.internal.io;
