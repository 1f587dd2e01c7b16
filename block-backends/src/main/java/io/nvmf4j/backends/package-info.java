/**
 * The public API for storage. Implement {@link io.nvmf4j.backends.Backend} to serve your own, or get a file, a block
 * device, a Ceph image or memory from {@link io.nvmf4j.backends.Backends}. A target calls a backend from several
 * threads at once.
 */
package io.nvmf4j.backends;
