/**
 * Turns failures and results into text for people and programs. Any thread may use it. Start reading at
 * {@link io.nvmf4j.daemon.text.Failures}.
 */
package io.nvmf4j.daemon.text;
