/**
 * Brings a running target to a desired state: it validates the whole state, then applies only the difference. A change runs
 * on its caller's thread, one at a time. Start reading at {@link io.nvmf4j.daemon.reload.Reconciler#apply}.
 */
package io.nvmf4j.daemon.reload;
