/**
 * The admin command set, with Identify and the log pages. It runs on the control reactor. Start at {@link
 * io.nvmf4j.target.internal.admin.AdminQueuePair}.
 */
package io.nvmf4j.target.internal.admin;
