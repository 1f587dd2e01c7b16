package io.nvmf4j.cli.copy;

import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.DeviceAddress;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.cli.options.PathOptions;
import io.nvmf4j.cli.options.SizeConverter;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.Addresses;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Copies between devices, files and pipes. */
@Command(
        name = "copy",
        header = "Copy to, from or between devices.",
        description = "Copies FROM to TO with several transfers in flight, and flushes before it succeeds. If the"
                + " input ends within a block, the rest of that block is unchanged. Input that is known to be longer"
                + " than the device is refused before anything is written. A terminal shows a progress bar. If the"
                + " data goes to standard output, the summary goes to standard error.")
public final class CopyCommand extends Subcommand {
    private static final String STANDARD_STREAM = "-";
    private static final String IN_FLAGS = "nvme:";
    private static final Path STANDARD_INPUT = Path.of("/proc/self/fd/0");

    /** Also matches invalid addresses, so that a mistyped one is an error and not the name of a new file. */
    private static final Pattern ADDRESS =
            Pattern.compile("(?i)^nvme(\\+\\w*)?:|^[\\w+]+://|(^|\\s)(trtype|traddr)[:=]");

    /** An NQN, or an IP address with or without a port. */
    private static final Pattern PART_OF_ADDRESS = Pattern.compile(
            "(nqn\\.\\d{4}-\\d\\d\\..*|((\\d{1,3}\\.){3}\\d{1,3}|\\[[\\p{XDigit}.]*:[\\p{XDigit}:.]*])(:\\d+)?|localhost:\\d+)");

    @Parameters(
            index = "0",
            paramLabel = "FROM",
            description = "A file, a pipe, a local block device, - for standard input, a device's URI or SPDK"
                    + " transport id, or nvme: for the device that -t, -a, -s and -n name.")
    private String from = "";

    @Parameters(
            index = "1",
            paramLabel = "TO",
            description = "Like FROM, with - for standard output. A regular file is created or emptied after FROM is"
                    + " opened.")
    private String to = "";

    @Option(
            names = "--offset",
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "Where to start on the device, as a multiple of its block size. If both ends are devices, it"
                    + " applies to both. The default is 0.")
    private long offsetBytes;

    @Option(
            names = "--length",
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "Copy at most this many bytes, which must fit on the device. The default is all of FROM.")
    private long lengthBytes = Source.UNKNOWN;

    @Mixin
    private DeviceAddress address = new DeviceAddress();

    @Mixin
    private PathOptions paths = new PathOptions();

    @Mixin
    private HostOptions host = new HostOptions();

    @Override
    protected int run() throws IOException {
        URI fromDevice = device(from);
        URI toDevice = device(to);
        check(fromDevice != null, toDevice != null);
        Options options = paths.applyTo(host.applyTo(Options.builder())).build();
        boolean dataOnStdout =
                toDevice == null && (to.equals(STANDARD_STREAM) || isSameFile(Path.of(to), FileSink.STANDARD_OUTPUT));
        long copiedBytes;
        long elapsedNanos;
        try (Source source = source(fromDevice, options);
                Sink sink = sink(toDevice, options);
                ProgressBar progress = new ProgressBar(console, source.sizeBytes())) {
            long startNanos = System.nanoTime();
            copiedBytes = Copier.copy(source, sink, progress);
            elapsedNanos = Math.max(1, System.nanoTime() - startNanos);
        }
        report(dataOnStdout ? console.err() : console.out(), copiedBytes, elapsedNanos / 1e9);
        return ExitStatus.OK;
    }

    private @Nullable URI device(String end) {
        if (end.equals(IN_FLAGS)) {
            return address.resolve(null);
        }
        return ADDRESS.matcher(end).find() ? Addresses.parse(end) : null;
    }

    private void check(boolean fromDevice, boolean toDevice) throws IOException {
        if (address.inFlags() && !from.equals(IN_FLAGS) && !to.equals(IN_FLAGS)) {
            throw new IllegalArgumentException(
                    "write nvme: for the end that -t, -a, -s and -n name, as in: copy disk.img nvme: -t tcp -a HOST");
        }
        if (!paths.paths.isEmpty() && fromDevice == toDevice) {
            throw new IllegalArgumentException("--path needs exactly one end to be a device");
        }
        if (!fromDevice) {
            host.trace.requireApartFrom(from.equals(STANDARD_STREAM) ? STANDARD_INPUT : Path.of(from), "FROM");
        }
        if (!toDevice) {
            host.trace.requireApartFrom(to.equals(STANDARD_STREAM) ? FileSink.STANDARD_OUTPUT : Path.of(to), "TO");
        }
        if (fromDevice || toDevice) {
            return;
        }
        if (PART_OF_ADDRESS.matcher(to).matches()) {
            throw new IllegalArgumentException(Text.quote(to) + " looks like part of an address: write"
                    + " nvme+tcp://HOST/NQN or nvme+rdma://HOST/NQN for a device, or put ./ before a file's name");
        }
        if (offsetBytes != 0) {
            throw new IllegalArgumentException("--offset applies to a device, and neither end is one");
        }
        if (!to.equals(STANDARD_STREAM)
                && isSameFile(from.equals(STANDARD_STREAM) ? STANDARD_INPUT : Path.of(from), Path.of(to))) {
            throw new IllegalArgumentException("FROM and TO are the same file, " + Text.quote(to));
        }
    }

    private static boolean isSameFile(Path one, Path other) throws IOException {
        return Files.exists(one) && Files.exists(other) && Files.isSameFile(one, other);
    }

    private Source source(@Nullable URI device, Options options) throws IOException {
        if (device != null) {
            return new DeviceSource(BlockDevice.open(device, options), device, offsetBytes, lengthBytes);
        }
        return from.equals(STANDARD_STREAM)
                ? FileSource.ofStandardInput(console.in(), lengthBytes)
                : FileSource.open(Path.of(from), lengthBytes);
    }

    private Sink sink(@Nullable URI device, Options options) throws IOException {
        if (device != null) {
            return new DeviceSink(BlockDevice.open(device, options), device, offsetBytes, lengthBytes);
        }
        return to.equals(STANDARD_STREAM) ? FileSink.ofStandardOutput(console.data()) : FileSink.open(Path.of(to));
    }

    private record Summary(long bytes, double seconds, long bytesPerSecond) implements Json.Document {}

    private void report(PrintStream out, long bytes, double seconds) throws IOException {
        long perSecond = (long) (bytes / seconds);
        if (json) {
            Json.print(new Summary(bytes, Math.round(seconds * 1e6) / 1e6, perSecond), out);
        } else {
            out.println(String.format(
                    Locale.ROOT,
                    "copied %d bytes (%s) in %.2f s, %s/s",
                    bytes,
                    Text.bytes(bytes),
                    seconds,
                    Text.bytes(perSecond)));
        }
    }
}
