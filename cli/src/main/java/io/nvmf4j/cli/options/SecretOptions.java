package io.nvmf4j.cli.options;

import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.chap.Secret;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The host's DH-HMAC-CHAP secrets. */
final class SecretOptions {
    private static final String HOST = "--dhchap-secret";
    private static final String CONTROLLER = "--dhchap-ctrl-secret";

    @Option(
            names = {"-S", HOST},
            paramLabel = "KEY",
            description = "The key with which this host authenticates, from 'nvme gen-dhchap-key'. Other users of this"
                    + " machine can see a command line, so prefer a file.")
    private @Nullable String host;

    @Option(
            names = HOST + "-file",
            paramLabel = "FILE",
            description = "The same from a file, which is read again at each reconnect.")
    private @Nullable Path hostFile;

    @Option(
            names = {"-C", CONTROLLER},
            paramLabel = "KEY",
            description = "The key that the target must prove it has. It needs --dhchap-secret too.")
    private @Nullable String controller;

    @Option(
            names = CONTROLLER + "-file",
            paramLabel = "FILE",
            description = "The same from a file, which is read again at each reconnect.")
    private @Nullable Path controllerFile;

    /** The content of each file, kept because a pipe can be read only once. */
    private final Map<Path, String> read = new HashMap<>();

    /** Sets the secrets that were given, and leaves the others unchanged. */
    void applyTo(Options.Builder options) {
        apply(HOST, host, hostFile, options::dhchapSecret, options::dhchapSecret);
        apply(CONTROLLER, controller, controllerFile, options::dhchapControllerSecret, options::dhchapControllerSecret);
    }

    private void apply(
            String flag, @Nullable String key, @Nullable Path file, Consumer<String> setKey, Consumer<Path> setFile) {
        if (key != null && file != null) {
            throw new IllegalArgumentException(flag + " and " + flag + "-file contradict each other: choose one");
        } else if (key != null) {
            Secret.parse(flag, key);
            setKey.accept(key);
        } else if (file != null) {
            String content = read.computeIfAbsent(file, _ -> read(flag, file));
            if (Files.isRegularFile(file)) {
                setFile.accept(file);
            } else {
                setKey.accept(content);
            }
        }
    }

    private static String read(String flag, Path file) {
        try {
            return Secret.read("the " + flag, file);
        } catch (IOException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }
}
