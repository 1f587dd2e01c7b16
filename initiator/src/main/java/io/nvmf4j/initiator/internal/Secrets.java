package io.nvmf4j.initiator.internal;

import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.chap.Secret;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** The keys of one controller. A target expects on each I/O queue those that the admin queue had, so they are read once. */
public record Secrets(@Nullable Secret host, @Nullable Secret controller) {
    public static final String HOST = "the host's secret";
    public static final String CONTROLLER = "the controller's secret";

    static final Secrets NONE = new Secrets(null, null);

    /** It may block. */
    static Secrets read(Options options) throws Exception {
        return new Secrets(read(HOST, options.dhchapSecret()), read(CONTROLLER, options.dhchapControllerSecret()));
    }

    private static @Nullable Secret read(String what, Optional<Callable<String>> source) throws Exception {
        try {
            return source.isEmpty() ? null : Secret.parse(what, source.get().call());
        } catch (IllegalArgumentException e) {
            throw new IOException(e.getMessage(), e);
        }
    }
}
