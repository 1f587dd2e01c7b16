package io.nvmf4j.daemon.config;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.proto.chap.Secret;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HungKeyFilesTest {
    @TempDir
    Path directory;

    @Test
    void filesThatHangAreWaitedForTogetherAndTheFilesBehindThemAreRead() throws Exception {
        List<String> hung = IntStream.range(0, 300).mapToObj(i -> "hung" + i).toList();
        List<String> good = IntStream.range(0, 500).mapToObj(i -> "good" + i).toList();
        List<String> mkfifo = Stream.concat(Stream.of("mkfifo"), hung.stream()).toList();
        assertThat(new ProcessBuilder(mkfifo)
                        .directory(directory.toFile())
                        .start()
                        .waitFor())
                .isZero();
        String key = Secret.generate();
        for (String name : good) {
            Files.writeString(directory.resolve(name), key);
        }
        Files.createSymbolicLink(directory.resolve("linked"), Path.of("good0"));
        List<String> names =
                Stream.of(hung, good, List.of("linked")).flatMap(List::stream).toList();
        String hosts = names.stream()
                .map(name -> "[[host]]\nnqn = '" + name + "'\nkey_file = '" + name + "'\n")
                .collect(joining());
        Path file = Files.writeString(
                directory.resolve("nvmf4j.toml"),
                "[[listener]]\naddress = 'nvme+tcp://127.0.0.1:0'\n" + hosts + "[[subsystem]]\nnqn = 'vol'\n"
                        + names.stream().collect(joining("', '", "allow_hosts = ['", "']")));
        try {
            Map<String, String> keptOut = ConfigFile.read(file, Duration.ofSeconds(2))
                    .config()
                    .orElseThrow()
                    .keptOut();

            assertThat(keptOut.keySet()).isEqualTo(Set.copyOf(hung));
            assertThat(keptOut.get("hung0")).contains("hung0' gave no key", "storage that answers");
            assertThat(keyReaders()).isBetween(1L, 64L);
        } finally {
            for (String name : hung) {
                // A writer that comes and goes ends the wait of a pipe's reader.
                new RandomAccessFile(directory.resolve(name).toFile(), "rw").close();
            }
        }
        await().atMost(Duration.ofMinutes(1)).until(() -> keyReaders() == 0);
    }

    private static long keyReaders() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().equals("nvmf4j-keys"))
                .count();
    }
}
