package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.AsyncEvent;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.SharedReceiveQueue;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;

/** A device on a {@link SimFabric}, with its protection domains, its registrations and the faults of its link. */
public final class SimDevice implements RdmaDevice {
    public static final Limits ROCE = limits(false, 16384, 32, 32767, 16, 16);

    /** No retry for a missing receive, READ sinks that need remote write access, and no flush of late posts. */
    public static final Limits IWARP = limits(true, 16384, 6, 65536, 8, 8);

    final SimMachine machine;
    final SimFabric fabric;
    final List<InetAddress> addresses;
    int inlineBytes = 64;
    long polls;
    boolean removed;
    boolean blackHoled;

    private final String name;
    private final Limits limits;
    private final Map<Integer, Registered> registrations = new LinkedHashMap<>();
    private final Map<String, int[]> faults = new HashMap<>();
    private final Queue<AsyncEvent> asyncEvents = new ArrayDeque<>();
    private final int asyncEventFd;

    SimDevice(SimMachine machine, String name, Limits limits, List<InetAddress> addresses) {
        this.machine = machine;
        this.fabric = machine.fabric;
        this.name = name;
        this.limits = limits;
        this.addresses = addresses;
        this.asyncEventFd = fabric.openDescriptor(() -> !asyncEvents.isEmpty());
    }

    /** The limits of a device with no shared receive queues or invalidation, and objects without number. */
    public static Limits limits(
            boolean iwarp, int workRequests, int maxSges, int completions, int initiatorDepth, int responderResources) {
        int many = Integer.MAX_VALUE;
        return new Limits(
                iwarp,
                iwarp ? Limits.SOFT_IWARP_VENDOR : Limits.SOFT_ROCE_VENDOR,
                workRequests,
                maxSges,
                completions,
                initiatorDepth,
                responderResources,
                many,
                many,
                Long.MAX_VALUE,
                many,
                0,
                0,
                false);
    }

    /** Reports an asynchronous event, and changes nothing else. */
    public void report(AsyncEvent event) {
        asyncEvents.add(event);
    }

    /** The most that queue pairs may ask to send inline. */
    public void inlineBytes(int most) {
        inlineBytes = most;
    }

    /** Makes the next calls of a function fail, named as in C: {@code ibv_reg_mr}, {@code rdma_accept} and so on. */
    public void failCalls(String function, int errno, int count) {
        faults.put(function, new int[] {errno, count});
    }

    /** While set, nothing passes the link and nobody is told. Afterwards what was held up arrives. */
    public void blackHole(boolean on) {
        blackHoled = on;
    }

    /** Breaks every connection through this device, as when retries run out. */
    public void cutLinks() {
        queuePairs().forEach(SimQueuePair::cutLink);
    }

    /** Takes the device away. Its queue pairs flush nothing, and all that can still be done is to destroy things. */
    public void remove() {
        removed = true;
        fabric.devices.remove(this);
        fabric.ids.stream().filter(id -> id.device == this).forEach(SimId::onDeviceRemoved);
    }

    /** How often its completion queues were polled. */
    public long polls() {
        return polls;
    }

    /** The live ones, oldest first. */
    public List<SimQueuePair> queuePairs() {
        return fabric.queuePairs.stream()
                .filter(queuePair -> queuePair.device == this)
                .toList();
    }

    /** The live ones, oldest first. */
    public List<SimId> ids() {
        return fabric.ids.stream().filter(id -> id.device == this).toList();
    }

    /** The live ones, oldest first. */
    public List<Registered> registrations() {
        return List.copyOf(registrations.values());
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public Limits limits() {
        return limits;
    }

    @Override
    public int numaNode() {
        return -1;
    }

    @Override
    public int asyncEventFd() {
        return asyncEventFd;
    }

    @Override
    public AsyncEvent nextAsyncEvent() {
        return asyncEvents.poll();
    }

    @Override
    public ProtectionDomain allocateDomain() throws IOException {
        call("ibv_alloc_pd");
        return fabric.opened(new Domain());
    }

    @Override
    public CompletionQueue createCompletionQueue(int entries) throws IOException {
        call("ibv_create_cq");
        SimFabric.require(
                entries > 0 && entries <= limits.completions(), "a completion queue exceeds the device's limit");
        return fabric.opened(new SimCompletionQueue(this, entries));
    }

    void call(String function) throws ErrnoException {
        if (removed) {
            throw new ErrnoException(function, Errno.EIO);
        }
        injectFault(function);
    }

    void injectFault(String function) throws ErrnoException {
        int[] fault = faults.get(function);
        if (fault != null && fault[1] > 0) {
            fault[1]--;
            throw new ErrnoException(function, fault[0]);
        }
    }

    /** Local and remote keys differ, so that mixing them up fails. */
    boolean permits(ProtectionDomain domain, int key, boolean remote, long address, long lengthBytes, int access) {
        Registered found = registrations.get(remote ? ~key : key);
        if (found == null || !found.domain.equals(domain) || (found.access & access) != access) {
            return false;
        }
        long offset = address - found.region.address();
        return offset >= 0 && offset <= found.region.sizeBytes() - lengthBytes;
    }

    /** A memory region. */
    public final class Registered implements ProtectionDomain.MemoryRegion {
        public final ProtectionDomain domain;
        public final Region region;
        public final int access;
        private final int key = fabric.nextNumber();

        private Registered(ProtectionDomain domain, Region region, int access) {
            this.domain = domain;
            this.region = region;
            this.access = access;
        }

        @Override
        public int localKey() {
            return key;
        }

        @Override
        public int remoteKey() {
            return ~key;
        }

        @Override
        public void close() throws IOException {
            injectFault("ibv_dereg_mr");
            fabric.closed(this);
            registrations.remove(key);
        }
    }

    private final class Domain implements ProtectionDomain {
        @Override
        public MemoryRegion register(Region region, int access) throws IOException {
            fabric.requireOpen(this);
            call("ibv_reg_mr");
            SimFabric.require(
                    (access & REMOTE_WRITE) == 0 || (access & LOCAL_WRITE) != 0, "remote write needs local write");
            Registered registered = fabric.opened(new Registered(this, region, access));
            registrations.put(registered.key, registered);
            return registered;
        }

        @Override
        public SharedReceiveQueue createSharedReceiveQueue(int entries, int sges) {
            throw new AssertionError("the device has no shared receive queues");
        }

        @Override
        public void close() {
            SimFabric.require(
                    registrations.values().stream().noneMatch(registered -> registered.domain.equals(this))
                            && queuePairs().stream().noneMatch(queuePair -> queuePair.domain.equals(this)),
                    "a protection domain was closed while in use");
            SimFabric.require(!ids().isEmpty(), "a protection domain outlived the ids that keep its device open");
            fabric.closed(this);
        }
    }
}
