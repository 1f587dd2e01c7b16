package io.nvmf4j.daemon.storage;

import java.io.IOException;

/** The storage is not there yet. This is no mistake in the configuration, so the target waits for it. */
public final class StorageNotReadyException extends IOException {
    private static final long serialVersionUID = 1;

    StorageNotReadyException(String message) {
        super(message);
    }
}
