/** Admin commands, with their data structures and log pages. Any thread may use them. Start at {@link Admin}. */
package io.nvmf4j.proto.admin;
