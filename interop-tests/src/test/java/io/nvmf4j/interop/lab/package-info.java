/**
 * The harness for tests in an emulated Linux guest, and the helpers that start and wait for processes. Start at
 * {@code LabTest} and {@code Lab}.
 */
package io.nvmf4j.interop.lab;
