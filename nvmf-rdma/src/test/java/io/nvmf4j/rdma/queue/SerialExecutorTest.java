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

    @Test
    void aCutDoesNotWaitBehindOtherConnectionsForAnEarlierStepOfItsOwn() {
        List<Runnable> started = new ArrayList<>();
        DeviceCommands device = new DeviceCommands(started::add);
        for (int i = 0; i < 100; i++) {
            new SerialExecutor(started::add, () -> device).run(() -> {});
        }
        int stuck = started.size();
        List<String> ran = new ArrayList<>();
        SerialExecutor serial = new SerialExecutor(started::add, () -> device);
        serial.run(() -> ran.add("accept"));
        assertThat(started).hasSize(stuck);

        serial.run(DeviceCommands.Priority.CUT, () -> ran.add("cut"), Runnable::run, _ -> {});
        while (started.size() > stuck) {
            started.removeLast().run();
        }

        assertThat(ran).containsExactly("accept", "cut");
    }
}
