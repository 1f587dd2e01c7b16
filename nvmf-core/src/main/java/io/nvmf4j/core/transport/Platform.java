package io.nvmf4j.core.transport;

import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;

/**
 * What a target or a host needs from its environment: threads, time, randomness, name lookup and transports. The
 * simulator supplies all of these on one thread. So code that uses a platform must never start a thread or block on
 * another reactor. Thread-safe.
 */
public interface Platform {
    /**
     * The real machine.
     *
     * @throws UnsupportedOperationException if its processor is not a known {@link Architecture}
     */
    static Platform system() {
        Architecture.requireKnown();
        return SystemPlatform.INSTANCE;
    }

    /** Starts a reactor for admin queues, keep-alive and connection events. It never spins. The caller stops it. */
    Reactor startControlReactor(String name) throws IOException;

    /** Starts a reactor for I/O queues. The caller stops it. */
    Reactor startDataReactor(String name) throws IOException;

    /** The same on chosen CPUs. A simulated machine only records them. */
    default Reactor startDataReactor(String name, CpuPlacement placement) throws IOException {
        Reactor reactor = startDataReactor(name);
        reactor.setPlacement(placement);
        return reactor;
    }

    /** Makes a reactor without a thread. The caller runs its turns and closes it. */
    Reactor newReactor(String name) throws IOException;

    /** Runs set-up and teardown that may block, in no particular order. */
    Executor blocking();

    RandomGenerator random();

    LockedMemory lockedMemory();

    /** How much memory the process may use. It may block. */
    default MemoryLimits memory() {
        return MemoryLimits.ofProcess();
    }

    /** The CPUs that the process may use. It may block. A simulated machine has two. */
    default CpuTopology cpus() {
        return CpuTopology.of(CpuList.of(0, 1));
    }

    /** Resolves a host name or a literal address. It may block. */
    InetAddress resolve(String host) throws IOException;

    Transport transport(TransportType type) throws IOException;
}
