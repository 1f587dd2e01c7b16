package io.nvmf4j.initiator;

/**
 * A flush failed because the target that acknowledged earlier writes may have lost its cache, and those writes with it.
 * Every flush fails in this way until {@link BlockDevice#acknowledgeCacheLoss}. Call that, and repeat the writes that
 * no successful flush has covered. Reads and writes go on working.
 */
public final class CacheLostException extends NvmeException {
    private static final long serialVersionUID = 1;

    public CacheLostException(String message) {
        super(message, -1, false);
    }
}
