/**
 * Ceph RBD images, which several targets can have open while one of them owns each. Reactors submit I/O to librbd in
 * {@code RbdChannel}. Each image has an {@code ImageMonitor} thread, which sends heartbeats and takes or gives up
 * ownership. The two sides share an {@code ImageIoLease}. Start at {@code RbdBackend}.
 */
package io.nvmf4j.backends.rbd;
