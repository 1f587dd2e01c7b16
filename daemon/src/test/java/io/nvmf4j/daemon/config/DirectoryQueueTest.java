package io.nvmf4j.daemon.config;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Queue;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A mount that hangs is one whose items are taken and never finished. */
class DirectoryQueueTest {
    private static final int EACH = 25_000;

    @ParameterizedTest
    @CsvSource({
        "/mnt/keys/#, /etc/keys/#",
        "/srv/nfs/#/key, /srv/local/#/key",
        "/etc/keys/nfs/#/key, /etc/keys/#",
        "/mnt/#, /mnt/local/#"
    })
    void aMountThatHangsLeavesThreadsForAllOtherFiles(String hung, String sound) {
        DirectoryQueue<Boolean> queue = new DirectoryQueue<>();
        for (int i = 0; i < 2 * EACH; i++) {
            boolean answers = i >= EACH;
            queue.add(Path.of((answers ? sound : hung).replace("#", "host" + i)), "files", answers);
        }
        Queue<DirectoryQueue.Taken<Boolean>> answering = new ArrayDeque<>();
        for (int thread = 0; thread < 8; thread++) {
            queue.take().filter(DirectoryQueue.Taken::item).ifPresent(answering::add);
        }
        int answered = 0;
        while (!answering.isEmpty()) {
            queue.finish(answering.remove());
            answered++;
            queue.take().filter(DirectoryQueue.Taken::item).ifPresent(answering::add);
        }
        assertThat(answered).isEqualTo(EACH);
    }
}
