package io.nvmf4j.initiator;

/**
 * A flush cannot vouch for earlier writes, because the target that acknowledged them may have lost its cache. Write
 * again whatever was written since the last flush that succeeded. The device stays usable.
 */
public final class CacheLostException extends NvmeException {
    private static final long serialVersionUID = 1;

    public CacheLostException(String message) {
        super(message, -1, false);
    }
}
