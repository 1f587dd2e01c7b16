/**
 * The NVM command set: I/O queues, the namespaces that their commands reach, and the range locks, rate limits and
 * reservations on the way. This is the data path. It runs on the poll groups' reactors, takes no lock and allocates
 * nothing for a command. Start at {@link io.nvmf4j.target.internal.nvm.NvmQueuePair}.
 */
package io.nvmf4j.target.internal.nvm;
