/**
 * The event loop on which all queues, backend channels and timers run. One thread at a time owns a reactor and
 * everything on it. Start with {@link io.nvmf4j.core.reactor.Reactor#turn}.
 */
package io.nvmf4j.core.reactor;
