/**
 * Fits buffer pools and queues to the available memory, and shares the queues out among hosts. The control reactor owns
 * the budgets. Start at {@link io.nvmf4j.target.internal.sizing.TargetSizing}, and then
 * {@link io.nvmf4j.target.internal.sizing.QueueBudget}.
 */
package io.nvmf4j.target.internal.sizing;
