/**
 * The blocking, future and polled APIs, with their buffers and the threads behind them. It runs on users' threads, and
 * hands work to the reactors. Start at {@code InitiatorRuntime.openAsync}, then {@code AbstractDevice} and {@code
 * PolledQueue}.
 */
package io.nvmf4j.initiator.internal.device;
