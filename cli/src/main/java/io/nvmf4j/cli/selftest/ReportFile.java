package io.nvmf4j.cli.selftest;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.daemon.text.Json;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The report's file, which is always a new one. The main thread owns it. */
final class ReportFile implements Closeable {
    private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("uuuuMMdd-HHmmss", Locale.ROOT);

    final Path path;
    private final FileChannel channel;
    private @Nullable IOException lastFailure;

    private ReportFile(Path path) throws IOException {
        this.path = path;
        this.channel = FileChannel.open(path, CREATE_NEW, WRITE);
    }

    /** Creates the file, or one with a name of its own if the path is a directory. */
    static ReportFile create(Path given, LocalDateTime now) {
        boolean inDirectory = Files.isDirectory(given);
        for (int attempt = 1; ; attempt++) {
            String name = "nvmf4j-selftest-" + TIME.format(now) + (attempt == 1 ? "" : "-" + attempt) + ".json";
            try {
                return new ReportFile(inDirectory ? given.resolve(name) : given);
            } catch (FileAlreadyExistsException e) {
                if (!inDirectory) {
                    throw new IllegalArgumentException(given + " exists: give --report a new file, or a directory", e);
                }
            } catch (IOException e) {
                throw new IllegalArgumentException(
                        "cannot create the report " + Failures.describe(e) + ": choose another place with --report", e);
            }
        }
    }

    /**
     * Replaces the contents, and syncs them, since the next step may crash the machine. A failure does not stop the test,
     * whose results are printed too.
     */
    void write(SelftestReport report) {
        try {
            ByteBuffer bytes = ByteBuffer.wrap(Json.indented(report).getBytes(UTF_8));
            while (bytes.hasRemaining()) {
                channel.write(bytes, bytes.position());
            }
            channel.truncate(bytes.limit()).force(false);
            lastFailure = null;
        } catch (IOException e) {
            lastFailure = e;
        }
    }

    void throwIfUnwritten() throws IOException {
        if (lastFailure != null) {
            throw new IOException(
                    "cannot write the report " + path + ": " + Failures.describe(lastFailure), lastFailure);
        }
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }
}
