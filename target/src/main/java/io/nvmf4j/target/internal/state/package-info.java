/**
 * What the target keeps in its state directory: cache epochs, reservations, the disk behind each nsid, and the hosts
 * that know those disks. Methods that touch a file block, and so never run on a reactor. Start at {@link
 * io.nvmf4j.target.internal.state.SubsystemState}.
 */
package io.nvmf4j.target.internal.state;
