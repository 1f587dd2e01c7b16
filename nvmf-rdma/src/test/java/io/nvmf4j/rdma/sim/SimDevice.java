package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.function.Consumer;

/** A device on a {@link SimFabric}: its objects and their limits, its asynchronous events, and its faults. */
public final class SimDevice implements RdmaDevice {
    /** The vendor_err of every error completion. */
    public static final int VENDOR_ERROR = 0x87;

    private static final int PORT = 1;

    /** What InfiniBand's connection manager knows a connection by. */
    record RemoteQueuePair(InetAddress device, int number) {}

    public final DeviceProfile profile;
    public final ControlCalls calls;

    /** Two processes on a machine have a device each, with the same address. They draw on different ranges of numbers. */
    final int numberRange;

    final SimMachine machine;
    final SimFabric fabric;
    final List<InetAddress> addresses;
    final Set<SimId> ids = new LinkedHashSet<>();
    final Set<SimQueuePair> queuePairs = new LinkedHashSet<>();
    final Set<SimSharedReceiveQueue> sharedReceiveQueues = new LinkedHashSet<>();
    final Set<SimCompletionQueue> completionQueues = new LinkedHashSet<>();
    final Map<Integer, SimRegion> registrations = new LinkedHashMap<>();
    final Map<RemoteQueuePair, SimId> connections = new HashMap<>();
    Consumer<SimQueuePair> onQueuePair = _ -> {};
    int inlineBytes;
    int domainCount;
    int othersQueuePairs;
    int othersRegions;
    long polls;
    boolean portDown;
    boolean removed;

    /** It was removed or has failed. */
    boolean dead;

    private final String name;
    private final Limits limits;
    private final Queue<DeviceEvent> asyncEvents = new ArrayDeque<>();
    private final Deque<Integer> freedNumbers = new ArrayDeque<>();
    private final int asyncEventFd;
    private int lastQueuePairNumber;
    private int doorbells;
    private int numaNode = -1;
    private boolean blackHoled;
    private boolean eventsEnded;

    SimDevice(SimMachine machine, String name, DeviceProfile profile, List<InetAddress> addresses) {
        this.machine = machine;
        this.fabric = machine.fabric;
        this.name = name;
        this.profile = profile;
        this.limits = profile.limits();
        this.inlineBytes = profile.inlineBytes();
        this.addresses = new ArrayList<>(addresses);
        this.numberRange = addresses.isEmpty() ? 0 : fabric.freeNumberRange(addresses.getFirst());
        this.lastQueuePairNumber = numberRange << 20 | 16;
        this.calls = new ControlCalls(fabric.threads, has(Behaviour.CONTROL_CALLS_BLOCK));
        this.asyncEventFd = fabric.openDescriptor(() -> !asyncEvents.isEmpty() || eventsEnded);
    }

    /** Reports an asynchronous event, and changes nothing else. */
    public void report(DeviceEvent event) {
        asyncEvents.add(event);
    }

    /** The most that queue pairs may ask to send inline. */
    public void inlineBytes(int most) {
        inlineBytes = most;
    }

    public void numaNode(int node) {
        numaNode = node;
    }

    /** Gives one of its addresses to another device, and tells nobody. A listener stays bound to this device. */
    public void moveAddress(InetAddress address, SimDevice to) {
        List.of(this, to).forEach(fabric::unplug);
        addresses.remove(address);
        to.addresses.add(address);
        List.of(this, to).forEach(fabric::plugIn);
    }

    /** Has the action run on each queue pair that is created from now on. */
    public void onQueuePair(Consumer<SimQueuePair> action) {
        onQueuePair = action;
    }

    /** Lets other processes hold this many of the device's queue pairs and regions. */
    public void usedByOthers(int queuePairCount, int regionCount) {
        othersQueuePairs = queuePairCount;
        othersRegions = regionCount;
    }

    /** Makes the next calls of a function fail, named as in C: {@code ibv_reg_mr}, {@code rdma_accept} and so on. */
    public void failCalls(String function, int errno, int count) {
        calls.fail(function, errno, count);
    }

    /** While set, nothing passes the link and nobody is told. Afterwards what was held up arrives. */
    public void blackHole(boolean on) {
        blackHoled = on;
    }

    /** Like a black hole, but the device reports PORT_ERR and PORT_ACTIVE, and resolves no address in between. */
    public void portDown(boolean down) {
        if (portDown != down && !dead) {
            report(new DeviceEvent(down ? DeviceEvent.Type.PORT_ERR : DeviceEvent.Type.PORT_ACTIVE, null, PORT));
        }
        portDown = down;
    }

    /** Breaks every connection through this device, as when retries run out. */
    public void cutLinks() {
        queuePairs.forEach(SimQueuePair::cutLink);
    }

    /** The device stops for good, and says so only by DEVICE_FATAL. It flushes nothing, and can only destroy things. */
    public void fail() {
        if (!dead) {
            dead = true;
            report(new DeviceEvent(DeviceEvent.Type.DEVICE_FATAL, null, 0));
        }
    }

    /** Takes the device away. Its queue pairs flush nothing, and all that can still be done is to destroy things. */
    public void remove() {
        if (has(Behaviour.REPORTS_REMOVAL)) {
            fail();
            eventsEnded = true;
        }
        dead = true;
        removed = true;
        machine.devices.remove(this);
        fabric.unplug(this);
        ids.forEach(SimId::onDeviceRemoved);
    }

    /** How often its completion queues were polled. */
    public long polls() {
        return polls;
    }

    /** How many protection domains are live. */
    public int domainCount() {
        return domainCount;
    }

    /** The live ones, oldest first. */
    public List<SimQueuePair> queuePairs() {
        return List.copyOf(queuePairs);
    }

    /** The live ones, oldest first. */
    public List<SimCompletionQueue> completionQueues() {
        return List.copyOf(completionQueues);
    }

    /** The live ones, oldest first. */
    public List<SimSharedReceiveQueue> sharedReceiveQueues() {
        return List.copyOf(sharedReceiveQueues);
    }

    /** The live ones, oldest first. */
    public List<SimId> ids() {
        return List.copyOf(ids);
    }

    /** The live ones, oldest first. */
    public List<SimRegion> registrations() {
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
        return numaNode;
    }

    @Override
    public int asyncEventFd() {
        return asyncEventFd;
    }

    @Override
    public DeviceEvent nextAsyncEvent() throws IOException {
        calls.injectFault("ibv_get_async_event");
        DeviceEvent event = asyncEvents.poll();
        if (event == null && eventsEnded) {
            throw new ErrnoException("ibv_get_async_event", Errno.EIO);
        } else if (event != null && event.element() instanceof SimQueuePair queuePair) {
            queuePair.onEventFetched();
        }
        return event;
    }

    @Override
    public ProtectionDomain allocateDomain() throws IOException {
        call("ibv_alloc_pd");
        requireRoom("ibv_alloc_pd", domainCount, limits.domains());
        return fabric.opened(new SimDomain(this));
    }

    @Override
    public CompletionQueue createCompletionQueue(int entries) throws IOException {
        call("ibv_create_cq");
        SimFabric.require(
                entries > 0 && entries <= limits.completions(), "a completion queue exceeds the device's limit");
        return fabric.opened(new SimCompletionQueue(this, entries));
    }

    boolean has(Behaviour behaviour) {
        return profile.has(behaviour);
    }

    boolean isCutOff() {
        return blackHoled || portDown;
    }

    /** A control call that needs a working device. */
    void call(String function) throws ErrnoException {
        calls.enter(function);
        requireWorking(function);
    }

    void requireWorking(String function) throws ErrnoException {
        if (dead) {
            throw new ErrnoException(function, Errno.EIO);
        }
        calls.injectFault(function);
    }

    /** A control call that destroys an object. The kernel then drops the object's unread events. */
    void destroy(String function, Object object) throws ErrnoException {
        calls.enter(function);
        calls.injectFault(function);
        fabric.closed(object);
        asyncEvents.removeIf(event -> object.equals(event.element()));
    }

    static void requireRoom(String function, long used, int limit) throws ErrnoException {
        if (used >= limit) {
            throw new ErrnoException(function, Errno.ENOMEM);
        }
    }

    int takeQueuePairNumber() {
        return freedNumbers.isEmpty() ? ++lastQueuePairNumber : freedNumbers.pop();
    }

    void freeQueuePairNumber(int number) {
        if (has(Behaviour.REUSES_NUMBERS)) {
            freedNumbers.push(number);
        }
    }

    /** Pins a ring, and another page if its doorbell record needs one. */
    void pinRing(String function, long bytes) throws ErrnoException {
        int pageBytes = machine.memlock.pageBytes();
        machine.memlock.pin(function, Rings.roundUp(bytes, pageBytes) + doorbellPageBytes(doorbells));
        doorbells++;
    }

    void unpinRing(long bytes) {
        doorbells--;
        machine.memlock.unpin(Rings.roundUp(bytes, machine.memlock.pageBytes()) + doorbellPageBytes(doorbells));
    }

    private long doorbellPageBytes(int earlierRecords) {
        int recordBytes = profile.rings().doorbellBytes;
        int pageBytes = machine.memlock.pageBytes();
        return recordBytes > 0 && (long) earlierRecords * recordBytes % pageBytes == 0 ? pageBytes : 0;
    }
}
