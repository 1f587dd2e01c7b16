package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;

/**
 * A short authenticated session that both ends trace. It has a main method, so that a test can run it with another
 * verbs library or with fewer JDK modules.
 */
final class TraceProgram {
    static final String HOST = "nqn.2026-12.org.example:host";
    static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    static final String CONTROLLER_KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";
    static final int DATA = 0xA5;

    private TraceProgram() {}

    public static void main(String[] args) throws IOException {
        run(URI.create(args[0]), Path.of(args[1]));
    }

    static void run(URI listener, Path directory) throws IOException {
        HostKeys keys = HostKeys.builder(KEY).controllerKey(CONTROLLER_KEY).build();
        Options options = Options.builder()
                .hostNqn(HOST)
                .dhchapSecret(KEY)
                .dhchapControllerSecret(CONTROLLER_KEY)
                .traceFile(directory.resolve("host"))
                .build();
        try (Target target = Target.builder()
                        .listen(listener)
                        .subsystem(Subsystem.builder(Fixtures.NQN)
                                .namespace(Backends.memory(1 << 20))
                                .allowHost(HOST, keys)
                                .build())
                        .traceFile(directory.resolve("target"))
                        .start();
                BlockDevice device = BlockDevice.open(target.devices().getFirst(), options)) {
            device.write(3 * BLOCK, Fixtures.filled(BLOCK, DATA));
            device.write(0x10 * BLOCK, Fixtures.filled(8 * BLOCK, DATA));
            Fixtures.read(device, 0x11 * BLOCK, 2 * BLOCK);
            device.flush();
        }
    }
}
