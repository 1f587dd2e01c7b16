package io.nvmf4j.target;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

class DrainTimeTest {
    private static final String NQN = "nqn.2026-12.org.example:vol";

    private record Unflushable(String identity, long sizeBytes, int blockSize) implements Backend {
        @Override
        public void read(long offsetBytes, MemorySegment into) {}

        @Override
        public void write(long offsetBytes, MemorySegment from) {}

        @Override
        public void flush() throws IOException {
            throw new IOException("the disk is gone");
        }
    }

    @Test
    void aFailureWhileDrainingIsLoggedWithItsNamespace() throws IOException {
        List<String> logged = new CopyOnWriteArrayList<>();
        Logger log = Logger.getLogger(Target.class.getName());
        log.setFilter(record -> logged.add(record.getMessage()));
        Subsystem subsystem = Subsystem.builder(NQN)
                .namespace(new Unflushable("disk", 4096, 512))
                .build();
        try (Target target =
                Target.builder().drainTime(Duration.ZERO).subsystem(subsystem).start()) {
            target.removeSubsystem(NQN);
            await().until(() -> !logged.isEmpty());
        } finally {
            log.setFilter(null);
        }
        assertThat(logged).containsExactly("cannot flush and close namespace 1 of " + NQN + ": the disk is gone");
    }
}
