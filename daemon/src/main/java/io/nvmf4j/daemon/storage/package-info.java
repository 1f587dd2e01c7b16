/**
 * Opens the storage of configured namespaces, and notices when it has grown or was replaced. Any call on storage may hang,
 * so each runs on a background thread, and the caller waits only for a bounded time. Start reading at
 * {@link io.nvmf4j.daemon.storage.NamespaceStorage}.
 */
package io.nvmf4j.daemon.storage;
