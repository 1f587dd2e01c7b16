package io.nvmf4j.cli.io;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.core.os.Libc;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.foreign.FunctionDescriptor;
import java.util.Map;
import java.util.function.BooleanSupplier;

/**
 * What a command sees of its process, so that tests can supply their own. Thread-safe.
 *
 * @param data standard output for bytes that are not text: unlike {@code out}, it throws when a write fails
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

    /** The variable's value, which is empty if it is not set. */
    public String variable(String name) {
        return environment.getOrDefault(name, "");
    }

    /** {@code System.console()} knows only of standard input and output, which a copy may be using. */
    public static boolean isTerminal(int fd) {
        try {
            return (int) Libc.link("isatty", FunctionDescriptor.of(JAVA_INT, JAVA_INT))
                            .invokeExact(fd)
                    == 1;
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
