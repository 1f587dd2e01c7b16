/**
 * Runs blocking backend calls on worker threads, and completes them on the reactor that submitted them. It serves
 * users' backends, and whatever the file backend cannot do asynchronously. Start at {@code BackendChannels}, which is
 * how the target opens a channel to any backend.
 */
package io.nvmf4j.backends.worker;
