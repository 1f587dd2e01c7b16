package io.nvmf4j.rdma.queue;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SerialExecutorTest {
    @Test
    void stepsRunInOrderAlthoughNoThreadCanStart() {
        List<String> ran = new ArrayList<>();
        SerialExecutor serial = new SerialExecutor(_ -> {
            throw new OutOfMemoryError("unable to create native thread");
        });

        serial.run(() -> {
            serial.run(() -> ran.add("destroy"));
            ran.add("disconnect");
        });

        assertThat(serial.submit(() -> ran.add("release"), Runnable::run)).isCompleted();
        assertThat(ran).containsExactly("disconnect", "destroy", "release");
    }
}
