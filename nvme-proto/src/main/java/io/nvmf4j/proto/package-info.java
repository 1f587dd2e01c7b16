/**
 * NVMe's wire formats, with no I/O and no thread of their own. Each class cites its section of the NVM Express Base
 * Specification ("Base 2.2") or of another NVMe specification. Counts in methods are real ones, never zero-based. Start
 * at {@link Command} and {@link Completion}.
 */
package io.nvmf4j.proto;
