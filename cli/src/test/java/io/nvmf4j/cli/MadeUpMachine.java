package io.nvmf4j.cli;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.machine.RdmaSysfs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A sysfs tree and device nodes in a directory, and what libibverbs would say of them. The test's thread owns it. */
public final class MadeUpMachine {
    public static final String ZERO_GID = "0000:0000:0000:0000:0000:0000:0000:0000";
    static final String LOOPBACK_GID = "0000:0000:0000:0000:0000:ffff:7f00:0001";

    final Path root;
    public final List<RdmaDeviceInfo> adapters = new ArrayList<>();

    public MadeUpMachine(Path root) {
        this.root = root;
    }

    /** A healthy RoCE device, whose GID is loopback's address and follows a gap in the table. */
    public MadeUpMachine device(String name, String link) throws IOException {
        String node = "uverbs" + adapters.size();
        adapters.add(new RdmaDeviceInfo(
                name,
                1 << 17,
                1 << 17,
                1 << 20,
                1 << 20,
                8192,
                30,
                16,
                false,
                0x02c9,
                1 << 20,
                32767,
                31,
                Map.of(1, 1024),
                List.of()));
        return write("sys/class/infiniband/" + name + "/node_type", "1: CA")
                .write("sys/class/infiniband_verbs/" + node + "/ibdev", name)
                .write("dev/infiniband/" + node, "")
                .write("dev/infiniband/rdma_cm", "")
                .write("sys/class/net/" + link + "/mtu", "1500")
                .port(name, "state", "4: ACTIVE")
                .port(name, "rate", "100 Gb/sec (4X EDR)")
                .port(name, "link_layer", "Ethernet")
                .port(name, "gids/0", ZERO_GID)
                .port(name, "gids/1", LOOPBACK_GID)
                .port(name, "gid_attrs/types/1", "RoCE v2")
                .port(name, "gid_attrs/ndevs/1", link);
    }

    public MadeUpMachine port(String device, String file, String content) throws IOException {
        return write("sys/class/infiniband/" + device + "/ports/1/" + file, content);
    }

    public MadeUpMachine write(String file, String content) throws IOException {
        Path path = root.resolve(file);
        Files.createDirectories(path.getParent());
        Files.writeString(path, content + "\n");
        return this;
    }

    public RdmaSetup setup() {
        return new RdmaSetup(new RdmaSysfs(root), () -> adapters);
    }
}
