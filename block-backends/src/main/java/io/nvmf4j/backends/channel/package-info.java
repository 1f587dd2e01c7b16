/**
 * The internal interface between the target and its backends. Each reactor opens its own I/O channel to a backend, and
 * submits and completes requests on it without blocking. Start at {@code BackendChannel} and {@code BackendRequest}.
 * {@code RestartIdentity} and {@code SharedStorage} are optional abilities of a backend.
 */
package io.nvmf4j.backends.channel;
