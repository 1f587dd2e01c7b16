package io.nvmf4j.target.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.net.BindException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** An RDMA and a TCP listener with one port, on a made-up device. Neither binds anything. */
class IwarpListenerTest {
    @TempDir
    Path root;

    @ParameterizedTest
    @CsvSource({"RDMA, TCP", "TCP, RDMA"})
    void theSecondIsRefusedOnlyOnIwarp(TransportType first, TransportType second) throws IOException {
        Path device = Files.createDirectories(root.resolve("sys/class/infiniband/irdma0"));
        Files.writeString(
                Files.createDirectories(device.resolve("ports/1/gid_attrs/ndevs"))
                        .resolve("0"),
                "lo");
        try (TargetBench bench = new TargetBench()) {
            bench.sysfs = new RdmaSysfs(root);
            bench.serve(TargetBench.subsystem());
            Files.writeString(device.resolve("node_type"), "1: CA");
            listen(bench, first, 4420);
            listen(bench, second, 4420);

            Files.writeString(device.resolve("node_type"), "4: RNIC");
            listen(bench, first, 4421);
            listen(bench, second, 4422);
            assertThatThrownBy(() -> listen(bench, second, 4421))
                    .hasCauseInstanceOf(BindException.class)
                    .hasMessageContainingAll("port 4421 of 127.0.0.1", "irdma0", "another port");
            assertThat(bench.status().listeners()).hasSize(6);
        }
    }

    private static void listen(TargetBench bench, TransportType transport, int port) {
        bench.await(bench.engine.putListener(ListenerSpec.of(new Endpoint(transport, "127.0.0.1", port))));
    }
}
