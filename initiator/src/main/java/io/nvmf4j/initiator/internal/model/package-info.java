/**
 * Immutable values: the host's identity, what controllers report, and the type and outcome of a request. Most of them implement a public
 * interface. Any thread may use them. Start at {@code IoType} and {@code Outcome}.
 */
package io.nvmf4j.initiator.internal.model;
