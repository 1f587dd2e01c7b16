package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.chap.Secret;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The DH-HMAC-CHAP keys of one controller. They are read once, since all its queues must use the same ones. */
public record HostSecrets(@Nullable Secret host, @Nullable Secret controller) {
    public static final String HOST = "the host's secret";
    public static final String CONTROLLER = "the controller's secret";

    static final HostSecrets NONE = new HostSecrets(null, null);

    /** The sources of the keys in a user's options. Calling a source reads its file, if it has one. */
    public record Sources(
            @Nullable Callable<String> host, @Nullable Callable<String> controller) {
        private static volatile @Nullable Function<Options, Sources> finder;

        /** {@link Options} calls this as it loads. A getter there would show the keys to any code that has it. */
        public static void findWith(Function<Options, Sources> function) {
            finder = function;
        }

        public static Sources of(Options options) {
            return Objects.requireNonNull(finder).apply(options);
        }
    }

    /** It may block on a file. */
    static HostSecrets read(Options options) throws Exception {
        Sources sources = Sources.of(options);
        return new HostSecrets(read(HOST, sources.host()), read(CONTROLLER, sources.controller()));
    }

    private static @Nullable Secret read(String what, @Nullable Callable<String> source) throws Exception {
        try {
            return source == null ? null : Secret.parse(what, source.call());
        } catch (IllegalArgumentException e) {
            throw new IOException(e.getMessage(), e);
        }
    }
}
