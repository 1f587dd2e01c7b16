/**
 * Collections of slot and buffer indexes for the data path. They allocate nothing after construction, and each belongs
 * to one thread.
 */
package io.nvmf4j.core.collect;
