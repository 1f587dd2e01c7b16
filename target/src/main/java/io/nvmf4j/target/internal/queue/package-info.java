/**
 * The steps that every command takes on every transport, and the data buffers that it needs for them. Everything here
 * belongs to the reactor of one poll group. Start at {@link io.nvmf4j.target.internal.queue.QueuePair}.
 */
package io.nvmf4j.target.internal.queue;
