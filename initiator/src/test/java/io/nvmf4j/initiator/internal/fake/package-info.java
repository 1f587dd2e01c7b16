/**
 * A platform, a transport and a target that run on the test's own thread, with a simulated clock. A test extends {@code
 * OnFakeMachine}.
 */
package io.nvmf4j.initiator.internal.fake;
