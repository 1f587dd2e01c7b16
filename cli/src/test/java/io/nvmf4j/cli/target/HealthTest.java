package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.cli.Running;
import io.nvmf4j.initiator.BlockDevice;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a target says of itself when it starts, and when its storage can no longer flush. */
class HealthTest {
    @TempDir
    Path directory;

    @Test
    void theReadyLineNamesAnNsidOnlyWhereASubsystemHasSeveral() throws Exception {
        try (Running target = new Running(directory)) {
            target.write(
                            LISTENER,
                            subsystem("one"),
                            namespace(7, "mem:1M"),
                            subsystem("two"),
                            namespace(1, "mem:1M"),
                            namespace(2, "mem:1M"))
                    .start();
            String at = target.listener();
            assertThat(target.server.firstLine.get())
                    .isEqualTo("ready " + at + "/one " + at + "/two?nsid=1 " + at + "/two?nsid=2");
        }
    }

    @Test
    void aNamespaceWhoseFlushesFailForGoodIsDegradedInStatusAndMetrics() throws Exception {
        Path file = Running.resize(directory.resolve("disk.img"), 1 << 20);
        try (Running target = new Running(directory)) {
            target.write(LISTENER, subsystem("vol"), namespace(1, file), namespace(2, "mem:1M"))
                    .start();
            assertThat(target.status().json()).containsEntry("/health", "ok");

            Files.delete(file);
            // A flush finds the loss at once. The target's own inspection would take five seconds.
            try (BlockDevice device = BlockDevice.open(target.listener() + "/vol?nsid=1")) {
                device.write(0, new byte[4096]);
                assertThatIOException().isThrownBy(device::close);
            }

            assertThat(target.status().json())
                    .containsEntry("/namespaces/0/state", "failing")
                    .containsEntry("/namespaces/1/state", "serving");
            assertThat(target.status().json().get("/namespaces/0/problem")).contains("every flush fails", "deleted");
            assertThat(target.run("status").succeeds().out())
                    .contains("health: degraded", "namespace 1 of vol is failing: every flush fails: ");
            assertThat(target.scrape())
                    .contains(
                            "nvmf4j_healthy 0.0",
                            "nvmf4j_namespace_up{nsid=\"1\",subsystem=\"vol\"} 0.0",
                            "nvmf4j_namespace_up{nsid=\"2\",subsystem=\"vol\"} 1.0");
        }
    }
}
