/**
 * The known causes of failure, for error messages and {@code nvmf4j doctor}. All values are immutable. Start with
 * {@link io.nvmf4j.core.diagnosis.Diagnosis}.
 */
package io.nvmf4j.core.diagnosis;
