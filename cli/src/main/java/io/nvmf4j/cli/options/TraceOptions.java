package io.nvmf4j.cli.options;

import io.nvmf4j.core.trace.Trace;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Where to record capsules, for either end. The main thread owns it. */
public final class TraceOptions {
    @Option(
            names = "--trace",
            order = 800,
            paramLabel = "FILE",
            description = "Record the latest commands and responses, without their data, as pcapng for Wireshark. An"
                    + " earlier trace in FILE is continued, and any other content is refused.")
    private @Nullable Path file;

    @Option(
            names = "--trace-size",
            order = 801,
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "The most that the trace may hold, from 256K. The default is 64M.")
    private @Nullable Long maxBytes;

    void applyTo(Options.Builder options) {
        if (file != null) {
            options.traceFile(file);
        }
        if (maxBytes != null) {
            options.maxTraceBytes(checked(maxBytes));
        }
    }

    public void applyTo(Target.Builder target) {
        if (file != null) {
            target.traceFile(file);
        }
        if (maxBytes != null) {
            target.maxTraceBytes(checked(maxBytes));
        }
    }

    /** The library spares what is no trace, but the command's own file may be one, or be empty, or not exist yet. */
    public void requireApartFrom(Path other, String role) {
        if (file != null && isSame(file, other)) {
            throw new IllegalArgumentException(
                    "--trace " + Text.quote(file.toString()) + " is also " + role + ": give the trace its own file");
        }
    }

    private long checked(long bytes) {
        if (file == null) {
            throw new IllegalArgumentException("--trace-size needs --trace FILE");
        }
        return bytes;
    }

    private static boolean isSame(Path one, Path other) {
        try {
            return Files.exists(one) && Files.exists(other)
                    ? Files.isSameFile(one, other)
                    : Trace.realPath(one).equals(Trace.realPath(other));
        } catch (IOException _) {
            return false; // Opening the one that is out of reach will say more.
        }
    }
}
