package io.nvmf4j.core.transport;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;

/**
 * Everything that a target or a host is handed: threads, time, randomness, names and transports. A simulator supplies
 * all of it on one thread, so code above this seam never blocks on another reactor and starts no thread. Thread-safe.
 */
public interface Platform {
    /** The real machine. */
    static Platform system() {
        return SystemPlatform.INSTANCE;
    }

    /** Starts a reactor that never spins, for admin queues, keep-alive and connection events. End it with its stop. */
    Reactor startControlReactor(String name) throws IOException;

    /** Starts a reactor for I/O queues. End it with its stop. */
    Reactor startDataReactor(String name) throws IOException;

    /** Makes a reactor that the caller steps and closes. */
    Reactor newReactor(String name) throws IOException;

    /** Runs set-up and teardown that may block, in no particular order. */
    Executor blocking();

    RandomGenerator random();

    LockedMemory lockedMemory();

    /** It may block. */
    default MemoryLimits memory() {
        return MemoryLimits.ofProcess();
    }

    /** Looks a host name or address up. It may block. */
    InetAddress resolve(String host) throws IOException;

    Transport transport(TransportType type) throws IOException;
}
