/**
 * The doctor command, which runs on the main thread. Start at {@link io.nvmf4j.cli.doctor.DoctorCommand}. Its checks of
 * the machine, a configuration and a target all add to one {@code DoctorReport}.
 */
package io.nvmf4j.cli.doctor;
