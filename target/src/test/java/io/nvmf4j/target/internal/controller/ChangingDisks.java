package io.nvmf4j.target.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A target whose disks a test changes, and the steps that hosts take then. */
abstract class ChangingDisks {
    static final Duration SECOND = Duration.ofSeconds(1);

    final Disk a = new Disk("a");
    final Disk b = new Disk("b");
    TargetBench bench = new TargetBench();

    @TempDir
    Path state;

    @BeforeEach
    void useStateDirectory() {
        bench.stateDirectory = state;
    }

    @AfterEach
    void stop() {
        bench.close();
    }

    static SubsystemSpec named(Disk... disks) {
        List<NamespaceSpec> namespaces = new ArrayList<>();
        for (Disk disk : disks) {
            int nsid = namespaces.size() + 1;
            namespaces.add(
                    TargetBench.namespace(nsid, disk, new NamespaceIds(new UUID(1, nsid), new UUID(2, nsid), 0), 1));
        }
        return TargetBench.subsystem(namespaces);
    }

    void put(Disk... disks) {
        bench.put(TargetBench.subsystem(disks));
    }

    void restart(Disk... disks) throws IOException {
        bench.close();
        bench = new TargetBench();
        bench.stateDirectory = state;
        bench.serve(disks);
    }

    FakeHost onPort(int port) {
        FakeHost host = new FakeHost(bench);
        host.port = port;
        return host.ready();
    }

    static List<Integer> list(FakeHost host) {
        int[] nsids = host.identify(Admin.CNS_ACTIVE_NAMESPACES, 0).page().toArray(Wire.LE32);
        return Arrays.stream(nsids).filter(nsid -> nsid != 0).boxed().toList();
    }

    static UUID uuid(FakeHost host) {
        return NamespaceIds.readFrom(host.identify(Admin.CNS_NAMESPACE_IDS, 1).page())
                .uuid();
    }

    static FakeHost scan(FakeHost host) {
        list(host).forEach(nsid -> host.identify(Admin.CNS_NAMESPACE, nsid).result());
        return host;
    }

    void rescan(FakeHost host) {
        assertThat(list(host)).isEmpty();
        bench.elapse(SECOND);
        scan(host);
    }

    static void assertRefused(FakeHost host) {
        for (Call call : List.of(host.write(0, 1, 7), host.read(1, 0, 1), host.flush())) {
            assertThat(call.status()).isEqualTo(Status.INVALID_NAMESPACE | Status.DO_NOT_RETRY);
        }
    }

    static void assertWritesTo(FakeHost host, Disk disk) {
        disk.bytes[0] = 0;
        host.write(0, 1, 9).result();
        assertThat(disk.bytes[0]).isEqualTo((byte) 9);
    }
}
