package io.nvmf4j.cli.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.core.os.Libc;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.Map;
import java.util.function.BooleanSupplier;

/**
 * A command's streams, environment and stop signal. Tests supply their own. Thread-safe.
 *
 * @param data standard output for binary data. Unlike {@code out}, it throws when a write fails.
 */
public record Console(
        InputStream in,
        OutputStream data,
        PrintStream out,
        PrintStream err,
        BooleanSupplier errIsTerminal,
        Map<String, String> environment,
        StopSignal stop) {
    public static Console ofProcess() {
        OutputStream data = new FileOutputStream(FileDescriptor.out);
        return new Console(
                new FileInputStream(FileDescriptor.in),
                data,
                new PrintStream(data, true, UTF_8),
                System.err,
                () -> isTerminal(2),
                System.getenv(),
                StopSignal.ofProcess());
    }

    /** {@code System.console()} cannot tell this for standard error, or when a copy has redirected input or output. */
    public static boolean isTerminal(int fd) {
        return Libc.call("isatty", fd) == 1;
    }
}
