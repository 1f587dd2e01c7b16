/**
 * Starts and stops a target, and applies changes to its subsystems and listeners. Changes run one at a time on the
 * control reactor. A change is prepared first, then applied at once, and what it removed drains in the background. Start at
 * {@link io.nvmf4j.target.internal.engine.TargetEngine}.
 */
package io.nvmf4j.target.internal.engine;
