package io.nvmf4j.interop.sim.scale;

import static io.nvmf4j.interop.sim.world.World.SECOND;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.interop.sim.storage.BulkBackend;
import io.nvmf4j.interop.sim.world.EventCounts;
import io.nvmf4j.interop.sim.world.LogTap;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.target.internal.engine.TargetEngine;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** A target with default settings lets a thousand hosts in, although each asks for 64 queues. */
class ThousandHostsTest implements LogTap.Listener {
    static final List<DeviceProfile> DEVICES =
            List.of(DeviceProfile.MLX5, DeviceProfile.E810_ROCE, DeviceProfile.E810_IWARP);

    private static final int HOSTS = 1000;
    private static final int WANTED_QUEUES = 64;
    private static final int HOSTS_AT_ONCE = 16;
    private static final int REACTORS = 4;
    private static final String NQN = "nqn.2026-12.org.example:many";
    private static final Endpoint PATH = new Endpoint(TransportType.RDMA, "192.0.2.1", Endpoint.DEFAULT_PORT);

    private final World world = new World(1, new EventCounts(), null);
    private LightHosts fabricEnd;

    @BeforeEach
    void tapTheLog() {
        LogTap.LISTENER.set(this);
    }

    @AfterEach
    void releaseTheLog() {
        LogTap.LISTENER.remove();
    }

    @ParameterizedTest(name = "{0}")
    @FieldSource("DEVICES")
    void allConnectEveryQueueThatTheyAreGrantedAndTransferData(DeviceProfile profile) throws IOException {
        Topology topology = new Topology(world, List.of(PATH), profile);
        SimDevice device = topology.device(PATH);
        SimProcess process = new SimProcess(world, "target", LockedMemory.UNLIMITED, topology.targetTransports());
        TargetEngine engine = TargetEngine.create(process, defaults());
        world.finish("the target to start", engine.start()).join();
        fabricEnd = new LightHosts(world, HOSTS, profile, Topology.addressOf(PATH));
        List<LightHost> hosts = IntStream.range(0, HOSTS)
                .mapToObj(number -> new LightHost(world, fabricEnd, number, NQN))
                .toList();

        forAll("the hosts to connect", hosts, host -> host.open(WANTED_QUEUES));
        forAll("the hosts' transfers", hosts, LightHost::transfer);

        int queues = hosts.stream().mapToInt(host -> 1 + host.granted()).sum();
        assertThat(device.queuePairs()).hasSize(queues).noneMatch(queuePair -> queuePair.isFailed());
        assertThat(hosts.getFirst().granted()).isEqualTo(WANTED_QUEUES);
        assertThat(topology.targetMemlock().pinnedBytes())
                .as("what the kernel counts, against what the target's budget counts")
                .isLessThanOrEqualTo(process.lockedBytes());
        report(profile, hosts, queues, topology.targetMemlock().pinnedBytes(), process.lockedBytes());

        for (LightHost host : hosts) {
            host.close();
            world.pass(World.MILLISECOND);
        }
        fabricEnd.close();
        world.await("the target to release the queues", 10 * SECOND, () -> device.domainCount() == 0);
        assertThat(world.finish("a count of the pools", engine.heldPages()).join())
                .isZero();
        world.finish("the target to stop", engine.close()).join();
        world.await("the target's threads to end", 10 * SECOND, process::hasEnded);
        process.exit();
        world.checkNoLeaks();
        assertThat(topology.targetMemlock().pinnedBytes()).isZero();
    }

    @Override
    public boolean wants(String loggerName, Level level) {
        return level.getSeverity() >= Level.WARNING.getSeverity();
    }

    @Override
    public void onLog(Level level, String message, Throwable thrown) {
        if (level == Level.ERROR || message.contains("refused")) {
            world.fail("logged: " + message, thrown);
        }
    }

    private void forAll(String what, List<LightHost> hosts, Function<LightHost, CompletableFuture<?>> job) {
        Iterator<LightHost> waiting = hosts.iterator();
        List<CompletableFuture<?>> running = new ArrayList<>();
        for (int i = 0; i < hosts.size(); i++) {
            while (running.size() < HOSTS_AT_ONCE && waiting.hasNext()) {
                running.add(job.apply(waiting.next()));
            }
            world.await(what, 10 * SECOND, () -> {
                fabricEnd.pump();
                return running.stream().anyMatch(CompletableFuture::isDone);
            });
            CompletableFuture<?> done = running.stream()
                    .filter(CompletableFuture::isDone)
                    .findFirst()
                    .orElseThrow();
            running.removeIf(each -> each == done);
            done.join();
        }
    }

    private TargetSpec defaults() {
        BulkBackend disk = new BulkBackend(world, 1);
        NamespaceSpec namespace = new NamespaceSpec(
                1,
                disk,
                new NamespaceIds(new UUID(3, 1), null, 0),
                1,
                new NamespacePolicy(false, 0, 0),
                disk.identity(),
                Set.of());
        SubsystemSpec subsystem = new SubsystemSpec(
                NQN,
                List.of(namespace),
                SubsystemSpec.Access.ANY_HOST,
                Set.of(),
                1,
                ConnectData.MAX_CONTROLLER_ID,
                "1",
                "simulated",
                SubsystemSpec.DEFAULT_FIRMWARE,
                TargetLimits.MAX_IO_QUEUES_PER_CONTROLLER,
                Map.of());
        return new TargetSpec(
                List.of(ListenerSpec.of(PATH)),
                List.of(subsystem),
                ReactorSpec.of(REACTORS),
                TargetLimits.DEFAULT_MAX_QUEUES,
                TargetLimits.DEFAULT_TRANSFER_BYTES,
                TransportSpec.DEFAULTS,
                null);
    }

    private static void report(DeviceProfile profile, List<LightHost> hosts, int queues, long pinned, long charged) {
        Map<Integer, Integer> grants = new TreeMap<>();
        hosts.forEach(host -> grants.merge(host.granted(), 1, Integer::sum));
        System.out.println(profile + ": " + queues + " queues of up to "
                + hosts.getFirst().entries() + " entries pin " + Text.bytes(pinned) + ", and the budget counts "
                + Text.bytes(charged) + "; hosts by their I/O queues: " + grants);
    }
}
