package io.nvmf4j.cli.options;

import io.nvmf4j.core.trace.Trace;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The options for tracing capsules, on the host or the target. */
public final class TraceOptions {
    @Option(
            names = "--trace",
            paramLabel = "FILE",
            description = "Record the latest commands and responses, without their data, as pcapng for Wireshark. An"
                    + " earlier trace in FILE is continued, and a file with other content is refused.")
    private Optional<Path> file = Optional.empty();

    @Option(
            names = "--trace-size",
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "The trace file's largest size, at least 256K. The default is 64M.")
    private Optional<Long> maxBytes = Optional.empty();

    void applyTo(Options.Builder options) {
        file.ifPresent(options::traceFile);
        maxBytes().ifPresent(options::maxTraceBytes);
    }

    public void applyTo(Target.Builder target) {
        file.ifPresent(target::traceFile);
        maxBytes().ifPresent(target::maxTraceBytes);
    }

    /**
     * Refuses a trace file that the command also reads or writes. The library only protects an existing file that holds
     * something other than a trace.
     */
    public void requireApartFrom(Path other, String role) {
        if (file.isPresent() && isSame(file.get(), other)) {
            throw new IllegalArgumentException("--trace "
                    + Text.quote(file.get().toString()) + " is also " + role + ": give the trace its own file");
        }
    }

    private Optional<Long> maxBytes() {
        if (maxBytes.isPresent() && file.isEmpty()) {
            throw new IllegalArgumentException("--trace-size needs --trace FILE");
        }
        return maxBytes;
    }

    private static boolean isSame(Path one, Path other) {
        try {
            return Files.exists(one) && Files.exists(other)
                    ? Files.isSameFile(one, other)
                    : Trace.realPath(one).equals(Trace.realPath(other));
        } catch (IOException _) {
            return false; // Opening the file will report the cause.
        }
    }
}
