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
    /**
     * The engine whose {@link Engine#toString} is this name.
     *
     * @throws IllegalArgumentException if there is none
     */
    public static Engine parseEngine(String name) {
        for (Engine engine : Engine.values()) {
            if (engine.toString().equals(name)) {
                return engine;
            }
        }
        throw new IllegalArgumentException(
                "there is no engine " + Text.quote(name) + ": choose auto, io_uring, libaio or file");
    }

    /** The path, quoted for a message. */
    String name() {
        return Text.quote(path.toString());
    }
}
