/**
 * A target's configuration as immutable records, with its fixed limits and the identifiers that are derived from names.
 * Any thread may use them. Start at {@link io.nvmf4j.target.internal.spec.TargetSpec}.
 */
package io.nvmf4j.target.internal.spec;
