package io.nvmf4j.backends.file;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.proto.Text;
import java.nio.file.Path;
import java.time.Duration;

/**
 * What to open, and how.
 *
 * @param createBytes 0 to create nothing
 * @param blockSize 0 for the default
 */
public record FileOptions(
        Path path, long createBytes, int blockSize, boolean readOnly, Engine engine, Duration lockWait) {
    /** The path, fit for a message. */
    String name() {
        return Text.quote(path.toString());
    }
}
