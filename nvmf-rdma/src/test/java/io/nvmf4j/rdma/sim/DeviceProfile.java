package io.nvmf4j.rdma.sim;

import static io.nvmf4j.rdma.sim.Behaviour.CONTROL_CALLS_BLOCK;
import static io.nvmf4j.rdma.sim.Behaviour.DESTROY_RACES_WITH_POLL;
import static io.nvmf4j.rdma.sim.Behaviour.DROPS_COMPLETIONS_ON_DESTROY;
import static io.nvmf4j.rdma.sim.Behaviour.FLUSH_WAITS_FOR_EVENT;
import static io.nvmf4j.rdma.sim.Behaviour.GRANTS_MORE;
import static io.nvmf4j.rdma.sim.Behaviour.IGNORES_READ_DEPTH;
import static io.nvmf4j.rdma.sim.Behaviour.LEAKS_SHARED_ENTRIES;
import static io.nvmf4j.rdma.sim.Behaviour.LOSES_CUT_RECEIVES;
import static io.nvmf4j.rdma.sim.Behaviour.LOSES_LATE_RECEIVES;
import static io.nvmf4j.rdma.sim.Behaviour.LOSES_LATE_SENDS;
import static io.nvmf4j.rdma.sim.Behaviour.MAY_NEVER_FLUSH;
import static io.nvmf4j.rdma.sim.Behaviour.MISHANDLES_INVALIDATE;
import static io.nvmf4j.rdma.sim.Behaviour.READS_UNSIGNALLED_WRITES_LATE;
import static io.nvmf4j.rdma.sim.Behaviour.REFUSES_LATE_POSTS_AS_INVALID;
import static io.nvmf4j.rdma.sim.Behaviour.REFUSES_LATE_POSTS_WITH_EIO;
import static io.nvmf4j.rdma.sim.Behaviour.RELAXES_ORDER;
import static io.nvmf4j.rdma.sim.Behaviour.REPORTS_LAST_WQE;
import static io.nvmf4j.rdma.sim.Behaviour.REPORTS_REMOVAL;
import static io.nvmf4j.rdma.sim.Behaviour.REPORTS_RESPONDER_ERRORS;
import static io.nvmf4j.rdma.sim.Behaviour.REUSES_NUMBERS;
import static io.nvmf4j.rdma.sim.Behaviour.RUBBISH_IN_ERRORS;
import static io.nvmf4j.rdma.sim.Behaviour.SENDS_PASS_READS;
import static io.nvmf4j.rdma.sim.Behaviour.SHORT_POLLS;

import io.nvmf4j.rdma.verbs.RdmaDevice.Limits;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The limits and behaviours of one kind of device. They come from reading rdma-core's providers and Linux's drivers, and
 * not from hardware. Where firmware decides a limit, it is the lowest that users have reported, or else a low guess.
 * Immutable: each {@code with} method returns a changed copy.
 */
public final class DeviceProfile {
    /** For tests of something else: few behaviours, no shared receives or invalidation, and objects without number. */
    public static final DeviceProfile MILD_ROCE = new DeviceProfile("mild RoCE", false, Limits.SOFT_ROCE_VENDOR)
            .withQueueSizes(16384, 32767)
            .withSges(32, 32)
            .withReadDepths(16, 16)
            .with(LOSES_LATE_RECEIVES);

    public static final DeviceProfile MILD_IWARP = new DeviceProfile("mild iWARP", true, Limits.SOFT_IWARP_VENDOR)
            .withQueueSizes(16384, 65536)
            .withSges(6, 6)
            .withReadDepths(8, 8)
            .with(LOSES_LATE_SENDS, LOSES_LATE_RECEIVES, SENDS_PASS_READS, READS_UNSIGNALLED_WRITES_LATE);

    public static final DeviceProfile MLX5 = hardware("mlx5", false, 0x02c9, Rings.MLX5)
            .withObjects(131072, 16777216, 8388608)
            .withQueueSizes(32768, 4194303)
            .withSges(30, 30)
            .withInlineBytes(828)
            .withReadDepths(16, 16)
            .withSharedReceives(32767, 31)
            .with(GRANTS_MORE, REUSES_NUMBERS, REPORTS_LAST_WQE, RELAXES_ORDER);

    public static final DeviceProfile E810_ROCE = e810("E810 RoCE", false).with(MAY_NEVER_FLUSH);
    public static final DeviceProfile E810_IWARP = e810("E810 iWARP", true).with(IGNORES_READ_DEPTH);

    public static final DeviceProfile X722 = hardware("X722", true, 0x8086, Rings.IRDMA_GEN_1)
            .withObjects(4092, 262142, 32765)
            .withRegionBytes(2L << 30)
            .withQueueSizes(895, 1048574)
            .withSges(3, 3)
            .withInlineBytes(48)
            .withReadDepths(63, 127)
            .with(GRANTS_MORE, SHORT_POLLS, IGNORES_READ_DEPTH);

    public static final DeviceProfile BNXT_RE = hardware("bnxt_re", false, 0x14e4, Rings.BNXT_RE)
            .withObjects(131073, 262144, 65536)
            .withRegionBytes(512L << 30)
            .withQueueSizes(4351, 8388607)
            .withSges(6, 6)
            .withInlineBytes(96)
            .withReadDepths(126, 126)
            .withSharedReceives(4351, 6)
            .with(REUSES_NUMBERS, FLUSH_WAITS_FOR_EVENT, REPORTS_LAST_WQE, LEAKS_SHARED_ENTRIES);

    public static final DeviceProfile CXGB4 = hardware("cxgb4", true, 0x1425, Rings.KERNEL)
            .withObjects(8192, 262144, 65536)
            .withQueueSizes(8190, 65500)
            .withSges(4, 4)
            .withInlineBytes(280)
            .withReadDepths(32, 32)
            .withSharedReceives(8190, 4)
            .with(REFUSES_LATE_POSTS_AS_INVALID, FLUSH_WAITS_FOR_EVENT, DESTROY_RACES_WITH_POLL)
            .with(LEAKS_SHARED_ENTRIES);

    public static final DeviceProfile ERDMA = hardware("erdma", true, 0x1ded, Rings.ERDMA)
            .withObjects(8192, 16384, 131072)
            .withRegionBytes(64L << 30)
            .withQueueSizes(8192, 1048576)
            .withSges(6, 1)
            .withInlineBytes(96)
            .withReadDepths(128, 128)
            .with(REFUSES_LATE_POSTS_WITH_EIO, DESTROY_RACES_WITH_POLL);

    public static final DeviceProfile RXE = software("rxe", false, Limits.SOFT_ROCE_VENDOR)
            .withObjects(65536, 262144, 32764)
            .withQueueSizes(16384, 32767)
            .withSges(32, 32)
            .withInlineBytes(512)
            .withSharedReceives(16384, 27)
            .with(LOSES_CUT_RECEIVES);

    public static final DeviceProfile SIW = software("siw", true, Limits.SOFT_IWARP_VENDOR)
            .withObjects(102400, 1024000, 102400)
            .withQueueSizes(32768, 3276800)
            .withSges(6, 6)
            .withInlineBytes(80)
            .withSharedReceives(327680, 6)
            .with(REUSES_NUMBERS, REPORTS_RESPONDER_ERRORS, REPORTS_REMOVAL)
            .with(SENDS_PASS_READS, READS_UNSIGNALLED_WRITES_LATE, MISHANDLES_INVALIDATE);

    /** Every profile of a real device. */
    public static final List<DeviceProfile> ALL =
            List.of(MLX5, E810_ROCE, E810_IWARP, X722, BNXT_RE, CXGB4, ERDMA, RXE, SIW);

    private final String name;
    private final boolean iwarp;
    private int vendorId;
    private final Set<Behaviour> behaviours = EnumSet.noneOf(Behaviour.class);
    private Rings rings = Rings.KERNEL;
    private int queuePairs = Integer.MAX_VALUE;
    private int regions = Integer.MAX_VALUE;
    private int domains = Integer.MAX_VALUE;
    private long regionBytes = Long.MAX_VALUE;
    private int workRequests;
    private int completions;
    private int sendSges;
    private int receiveSges;
    private int inlineBytes = 64;
    private int readsServed;
    private int readsIssued;
    private int sharedReceives;
    private int sharedReceiveSges;
    private boolean memoryExtensions;

    private DeviceProfile(String name, boolean iwarp, int vendorId) {
        this.name = name;
        this.iwarp = iwarp;
        this.vendorId = vendorId;
    }

    /** The real devices that speak iWARP, or those that speak RoCE. Only devices of one such list can connect. */
    public static List<DeviceProfile> onWire(boolean iwarp) {
        return ALL.stream().filter(profile -> profile.iwarp == iwarp).toList();
    }

    public DeviceProfile with(Behaviour... more) {
        return changed(copy -> copy.behaviours.addAll(List.of(more)));
    }

    public DeviceProfile without(Behaviour... fewer) {
        return changed(copy -> List.of(fewer).forEach(copy.behaviours::remove));
    }

    /** max_qp, max_mr and max_pd. */
    public DeviceProfile withObjects(int maxQueuePairs, int maxRegions, int maxDomains) {
        return changed(copy -> {
            copy.queuePairs = maxQueuePairs;
            copy.regions = maxRegions;
            copy.domains = maxDomains;
        });
    }

    public DeviceProfile withQueuePairs(int most) {
        return withObjects(most, regions, domains);
    }

    public DeviceProfile withRegions(int most) {
        return withObjects(queuePairs, most, domains);
    }

    public DeviceProfile withRegionBytes(long most) {
        return changed(copy -> copy.regionBytes = most);
    }

    /** max_qp_wr and max_cqe. */
    public DeviceProfile withQueueSizes(int maxWorkRequests, int maxCompletions) {
        return changed(copy -> {
            copy.workRequests = maxWorkRequests;
            copy.completions = maxCompletions;
        });
    }

    /** The device reports the smaller as max_sge. */
    public DeviceProfile withSges(int inSends, int inReceives) {
        return changed(copy -> {
            copy.sendSges = inSends;
            copy.receiveSges = inReceives;
        });
    }

    public DeviceProfile withInlineBytes(int most) {
        return changed(copy -> copy.inlineBytes = most);
    }

    public DeviceProfile withReadDepths(int served, int issued) {
        return changed(copy -> {
            copy.readsServed = served;
            copy.readsIssued = issued;
        });
    }

    /** With 0 entries, the device has no shared receive queues. */
    public DeviceProfile withSharedReceives(int entries, int sges) {
        return changed(copy -> {
            copy.sharedReceives = entries;
            copy.sharedReceiveSges = sges;
        });
    }

    public DeviceProfile withVendorId(int id) {
        return changed(copy -> copy.vendorId = id);
    }

    public DeviceProfile withMemoryExtensions(boolean on) {
        return changed(copy -> copy.memoryExtensions = on);
    }

    public boolean has(Behaviour behaviour) {
        return behaviours.contains(behaviour);
    }

    public boolean iwarp() {
        return iwarp;
    }

    public Rings rings() {
        return rings;
    }

    public Limits limits() {
        return new Limits(
                iwarp,
                vendorId,
                workRequests,
                Math.min(sendSges, receiveSges),
                completions,
                readsIssued,
                readsServed,
                queuePairs,
                regions,
                regionBytes,
                domains,
                sharedReceives,
                sharedReceiveSges,
                memoryExtensions);
    }

    @Override
    public String toString() {
        return name;
    }

    int sendSges() {
        return sendSges;
    }

    int receiveSges() {
        return receiveSges;
    }

    int inlineBytes() {
        return inlineBytes;
    }

    private static DeviceProfile hardware(String name, boolean iwarp, int vendorId, Rings rings) {
        return real(name, iwarp, vendorId)
                .changed(copy -> copy.rings = rings)
                .with(REPORTS_RESPONDER_ERRORS, REPORTS_REMOVAL, DROPS_COMPLETIONS_ON_DESTROY);
    }

    private static DeviceProfile software(String name, boolean iwarp, int vendorId) {
        return real(name, iwarp, vendorId).withReadDepths(128, 128).with(LOSES_LATE_SENDS, LOSES_LATE_RECEIVES);
    }

    private static DeviceProfile real(String name, boolean iwarp, int vendorId) {
        return new DeviceProfile(name, iwarp, vendorId)
                .withMemoryExtensions(true)
                .with(CONTROL_CALLS_BLOCK, RUBBISH_IN_ERRORS);
    }

    private static DeviceProfile e810(String name, boolean iwarp) {
        return hardware(name, iwarp, 0x8086, Rings.IRDMA_GEN_2)
                .withObjects(4092, 4194302, 262141)
                .withRegionBytes(32L << 40)
                .withQueueSizes(4063, 1048574)
                .withSges(6, 6)
                .withInlineBytes(101)
                .withReadDepths(8, 8)
                .with(GRANTS_MORE, SHORT_POLLS);
    }

    private DeviceProfile changed(Consumer<DeviceProfile> change) {
        DeviceProfile copy = new DeviceProfile(name, iwarp, vendorId);
        copy.behaviours.addAll(behaviours);
        copy.rings = rings;
        copy.queuePairs = queuePairs;
        copy.regions = regions;
        copy.domains = domains;
        copy.regionBytes = regionBytes;
        copy.workRequests = workRequests;
        copy.completions = completions;
        copy.sendSges = sendSges;
        copy.receiveSges = receiveSges;
        copy.inlineBytes = inlineBytes;
        copy.readsServed = readsServed;
        copy.readsIssued = readsIssued;
        copy.sharedReceives = sharedReceives;
        copy.sharedReceiveSges = sharedReceiveSges;
        copy.memoryExtensions = memoryExtensions;
        change.accept(copy);
        return copy;
    }
}
