/**
 * The queue entries and fields of NVMe's wire formats. This module does no I/O and has no thread. Its classes cite the
 * NVM Express Base Specification as "Base 2.2", and their counts are never zero-based. Start at {@link Command}.
 */
package io.nvmf4j.proto;
