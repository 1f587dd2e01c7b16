/** I/O commands, and the rules of reservations. Any thread may use them. Start at {@link Io}. */
package io.nvmf4j.proto.nvm;
