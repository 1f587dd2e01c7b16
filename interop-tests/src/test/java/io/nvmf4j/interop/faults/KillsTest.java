package io.nvmf4j.interop.faults;

import static io.nvmf4j.interop.faults.Journal.BLOCK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KillsTest {
    @TempDir
    Path directory;

    @Test
    void nothingIsLostOrLeakedWhenEitherEndIsKilledOrStopped() throws Exception {
        try (Kills kills = new Kills(directory)) {
            assertThat(String.join("\n", kills.run(6)))
                    .contains("target: 3 kills", "host: 3 kills", "the backing file matches");
        }
    }

    @Test
    void theJournalNoticesALostAStaleAndAMisplacedWrite() throws IOException {
        MemorySegment older = MemorySegment.ofArray(new byte[2 * BLOCK]);
        MemorySegment newer = MemorySegment.ofArray(new byte[2 * BLOCK]);
        try (Journal journal = new Journal(directory.resolve("journal"))) {
            journal.begin(0, older);
            journal.check(0, newer);
            journal.acknowledge(0, 2);
            assertThatThrownBy(() -> journal.check(0, newer)).hasMessageContaining("wrong data");

            journal.begin(0, newer);
            journal.check(0, older);
            journal.acknowledge(0, 2);
            journal.check(0, newer);
            assertThatThrownBy(() -> journal.check(0, older)).hasMessageContaining("wrong data");
            assertThatThrownBy(() -> journal.check(0, newer.asSlice(BLOCK))).hasMessageContaining("wrong data");
        }
    }

    @Test
    void theLeakCheckNoticesOneLeakedDescriptorOrPage() {
        ResourceUsage before = new ResourceUsage(10, 3, 8, 0);
        assertThat(ResourceUsage.parse(before.toString()).showsNoLeakSince(before))
                .isTrue();
        assertThat(new ResourceUsage(11, 3, 8, 0).showsNoLeakSince(before)).isFalse();
        assertThat(new ResourceUsage(10, 3, 8, 1).showsNoLeakSince(before)).isFalse();
    }
}
