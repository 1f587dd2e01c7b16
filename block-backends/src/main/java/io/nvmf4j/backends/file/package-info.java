/**
 * Regular files and block devices. Reads and writes go through an io_uring or libaio {@code Ring} on each reactor, and
 * blocking calls run in {@code FileIo} on worker threads. Start at {@code FileBackend}, and follow a request from
 * {@code FileBackendChannel}. {@code GroupSync}, {@code SyncRecord} and the detectors ensure that no flush succeeds
 * after data was lost.
 */
package io.nvmf4j.backends.file;
