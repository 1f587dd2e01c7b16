package io.nvmf4j.daemon.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads a configuration file, in our TOML or nvmetcli's JSON, and holds the result. It opens no storage. */
public final class ConfigFile {
    /** Reading keeps the bytes, the decoded characters and the string in memory together. */
    private static final int HEAP_PER_BYTE = 5;

    /** Recognizes JSON by its first brace or // comment, which cannot start a TOML file. */
    private static final Pattern JSON = Pattern.compile("(?:\\s|#[^\\n]*+)*+[{/]");

    private final Problems problems;
    private @Nullable Config config;
    private ConfigNode.@Nullable Group translation;

    private ConfigFile(Path path) {
        problems = new Problems(path);
    }

    public static ConfigFile read(Path path) {
        return read(path, KeyFiles.IDLE_TIMEOUT);
    }

    static ConfigFile read(Path path, Duration keyFileTimeout) {
        ConfigFile file = new ConfigFile(path);
        try {
            file.config = file.parse(path)
                    .map(root -> new ConfigReader(directoryOf(path), file.problems).read(root, path, keyFileTimeout))
                    .orElse(null);
        } catch (CharacterCodingException e) {
            file.problems.error(0, "it is not UTF-8 text: save it as UTF-8");
        } catch (IOException e) {
            file.problems.error(0, "cannot read it: " + Failures.describe(e).replace(path + ": ", ""));
        }
        return file;
    }

    private Optional<ConfigNode> parse(Path path) throws IOException {
        String text = readText(path);
        if (text == null) {
            return Optional.empty();
        }
        if (!JSON.matcher(text).lookingAt()) {
            return TomlFormat.parse(text, problems);
        }
        translation = JsonFormat.parse(text, problems)
                .map(json -> new NvmetcliTranslator(directoryOf(path), problems).translate(json))
                .orElse(null);
        return Optional.ofNullable(translation);
    }

    /** Returns null if the file is too large. The size is checked again after reading, because a pipe reports none. */
    private @Nullable String readText(Path path) throws IOException {
        if (!isSmallEnough(Files.size(path))) {
            return null;
        }
        try (InputStream in = Files.newInputStream(path)) {
            byte[] bytes = in.readNBytes(FileLimits.FILE_BYTES + 1);
            if (!isSmallEnough(bytes.length)) {
                return null;
            }
            String text = UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
            return text.replaceFirst("^\uFEFF", "").replaceAll("\r\n?", "\n");
        }
    }

    private boolean isSmallEnough(long bytes) {
        if (bytes > FileLimits.FILE_BYTES) {
            problems.error(
                    0,
                    "it is over " + Text.bytes(FileLimits.FILE_BYTES) + ", and so is no configuration: check the path");
            return false;
        }
        return FileLimits.fitsHeap(bytes * HEAP_PER_BYTE, problems);
    }

    private static Path directoryOf(Path path) {
        return Objects.requireNonNull(path.toAbsolutePath().getParent());
    }

    public Problems problems() {
        return problems;
    }

    /** Empty if the file has errors. */
    public Optional<Config> config() {
        return problems.hasErrors() ? Optional.empty() : Optional.ofNullable(config);
    }

    /** The file translated to TOML, with its secrets. Empty unless the file is nvmetcli's JSON. */
    public Optional<String> asToml() {
        return Optional.ofNullable(translation).map(TomlFormat::write);
    }
}
