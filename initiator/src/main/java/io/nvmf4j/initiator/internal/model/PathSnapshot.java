package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.PathStatus;
import java.net.URI;
import java.util.Locale;

/** The one implementation of {@link PathStatus}. */
public record PathSnapshot(URI uri, PathStatus.State state, String detail) implements PathStatus {
    @Override
    public String toString() {
        return uri + " is " + condition();
    }

    /** The state and its detail, in words that follow "is". */
    public String condition() {
        return state.name().toLowerCase(Locale.ROOT).replace('_', '-').replace("failed", "given up")
                + (detail.isEmpty() ? "" : ": " + detail);
    }
}
