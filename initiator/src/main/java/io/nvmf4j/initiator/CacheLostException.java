package io.nvmf4j.initiator;

/**
 * A flush cannot vouch for earlier writes, because the target that acknowledged them may have lost its cache. Every
 * flush fails in this way until {@link BlockDevice#acknowledgeCacheLoss}. Call that, and write again whatever no successful
 * flush has covered. Reads and writes go on working.
 */
public final class CacheLostException extends NvmeException {
    private static final long serialVersionUID = 1;

    public CacheLostException(String message) {
        super(message, -1, false);
    }
}
