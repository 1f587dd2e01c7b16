package io.nvmf4j.core.transport;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.reactor.EpollSelector;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.ReactorThread;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.security.SecureRandom;
import java.util.EnumMap;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.random.RandomGenerator;

/** Real threads, the real clock, and the transports on the class or module path. */
final class SystemPlatform implements Platform {
    static final SystemPlatform INSTANCE = new SystemPlatform();

    private final ThreadFactory setUpThreads =
            Thread.ofPlatform().name("nvmf4j-setup-", 1).daemon().factory();
    private final Executor blocking =
            Executors.newCachedThreadPool(task -> setUpThreads.newThread(CpuAffinity.unconfined(task)));
    private final Map<TransportType, Transport> transports = new EnumMap<>(TransportType.class);

    private SystemPlatform() {
        ServiceLoader.load(Transport.class, Transport.class.getClassLoader())
                .forEach(transport -> transports.put(transport.type(), transport));
    }

    @Override
    public Reactor startControlReactor(String name) throws IOException {
        Reactor reactor = newReactor(name);
        ReactorThread.start(reactor, false);
        return reactor;
    }

    @Override
    public Reactor startDataReactor(String name) throws IOException {
        return startDataReactor(name, CpuPlacement.ANYWHERE);
    }

    @Override
    public Reactor startDataReactor(String name, CpuPlacement placement) throws IOException {
        Reactor reactor = newReactor(name);
        ReactorThread.start(reactor, placement);
        return reactor;
    }

    @Override
    public Reactor newReactor(String name) throws IOException {
        if (!"Linux".equals(System.getProperty("os.name"))) {
            throw new IOException("nvmf4j's transports need Linux, and this is " + System.getProperty("os.name"));
        }
        return new Reactor(name, Clock.SYSTEM, new EpollSelector());
    }

    @Override
    public Executor blocking() {
        return blocking;
    }

    @Override
    public RandomGenerator random() {
        return new SecureRandom();
    }

    @Override
    public LockedMemory lockedMemory() {
        return LockedMemory.ofProcess();
    }

    @Override
    public CpuTopology cpus() {
        return CpuTopology.ofProcess();
    }

    @Override
    public InetAddress resolve(String host) throws IOException {
        try {
            return InetAddress.getAllByName(host)[0];
        } catch (UnknownHostException e) {
            throw FailureCause.UNKNOWN_HOST
                    .seen("cannot resolve the host name " + Text.quote(host), "check it, or give an IP address")
                    .failure(e);
        }
    }

    @Override
    public Transport transport(TransportType type) throws IOException {
        Transport transport = transports.get(type);
        if (transport == null) {
            throw new IOException(type.scheme() + " needs nvmf4j-" + type.label() + " on the class or module path");
        }
        return transport;
    }
}
