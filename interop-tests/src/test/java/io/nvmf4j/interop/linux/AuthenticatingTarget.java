package io.nvmf4j.interop.linux;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.CommandLoop;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;

/**
 * A target that requires DH-HMAC-CHAP, inside the JVM of a {@link CommandLoop}. The first command starts it, and each
 * command sets its keys. The loop's thread owns it.
 */
public final class AuthenticatingTarget {
    /**
     * The arguments are an address for both transports, the host key, the controller key or "-", a hash and a DH group.
     */
    public static final String COMMAND = "authenticating-target";

    static final String NQN = "nqn.2026-12.org.example:authenticating";
    static final long SIZE_BYTES = 1 << 20;

    private Target target;
    private Backend disk;

    public int run(String[] words) throws IOException {
        if (target == null) {
            disk = Backends.memory(SIZE_BYTES);
            target = Target.builder()
                    .listen(URI.create("nvme+rdma://" + words[1]))
                    .listen(URI.create("nvme+tcp://" + words[1]))
                    .start();
        }
        HostKeys.Builder keys = HostKeys.builder(words[2]).hash(words[4]).group(words[5]);
        if (!words[3].equals("-")) {
            keys.controllerKey(words[3]);
        }
        target.putSubsystem(Subsystem.builder(NQN)
                .namespace(disk)
                .allowHost(Lab.HOST_NQN, keys.build())
                .build());
        return 0;
    }
}
