package io.nvmf4j.backends.rbd;

import static io.nvmf4j.backends.TestReactor.pattern;
import static io.nvmf4j.backends.rbd.Ceph.await;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.time.ZoneOffset.UTC;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Logs;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.backends.generated.Librbd;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.time.LocalDate;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Several targets on one image, with heartbeats five times as fast as the real ones. */
@Tag("slow")
final class OwnershipTest {
    private static final int SIZE = 16 << 20;
    private static final int BLOCK = 4096;

    /** In an object that does not exist at first, so that librbd reads it without asking the cluster. */
    private static final long FAR = 8 << 20;

    private final String name = Ceph.newImage(SIZE);
    private final List<RbdBackend> opened = new CopyOnWriteArrayList<>();
    private final Logs logs = new Logs();

    @AfterEach
    void close() {
        opened.forEach(RbdBackend::close);
        logs.close();
    }

    @Test
    void ofTargetsThatStartTogetherOneServesAndItsLeavingNeedsNoBlocklist() throws Exception {
        try (var threads = Executors.newFixedThreadPool(3)) {
            Callable<RbdBackend> start = () -> open(name, newGateway());
            for (Future<RbdBackend> started : threads.invokeAll(Collections.nCopies(3, start))) {
                started.get();
            }
        }
        await("all to meet", () -> opened.stream().allMatch(one -> one.peers().size() == 2));
        RbdBackend first = awaitOwner(opened);
        first.write(FAR, MemorySegment.ofArray(pattern(1, BLOCK)));
        assertThat(opened).allMatch(one -> one.problem().isEmpty());

        first.leave().join();

        assertThat(first.isAccessible()).isFalse();
        assertHolds(awaitOwner(opened), FAR, 1);
        assertThatThrownBy(() -> first.writeZeroes(FAR, BLOCK)).hasMessageContaining("does not own it");
        assertThat(logs.lines).noneMatch(line -> line.contains("blocklisted"));
    }

    @Test
    void aSilentOwnerIsFencedByOneOfTwoAndThenNeitherReadsNorWritesAndRejoins() throws Exception {
        RbdBackend old = open(name, newGateway());
        AtomicInteger losses = countOwnershipLosses(old);
        List<RbdBackend> others = List.of(open(name, newGateway()), open(name, newGateway()));
        RbdBackend next;
        try (TestReactor io = new TestReactor(old)) {
            assertThat(io.read(FAR, BLOCK)).isEqualTo(new byte[BLOCK]);
            synchronized (old) { // This blocks its monitor at the end of the next heartbeat.
                next = awaitOwner(others);
                next.write(FAR, MemorySegment.ofArray(pattern(2, BLOCK)));

                assertThat(io.run(Operation.READ, FAR, BLOCK)).isEqualTo(SharedStorage.REFUSED);
                assertThat(io.run(Operation.WRITE_ZEROES, FAR, BLOCK)).isEqualTo(SharedStorage.REFUSED);
                assertThat(losses).hasValue(0);
            }
        }
        await(
                "its return",
                () -> losses.get() == 1
                        && old.peers().size() == 2
                        && old.problem().isEmpty());
        assertThat(awaitOwner(opened)).isSameAs(next);

        others.forEach(RbdBackend::close);
        assertHolds(awaitOwner(List.of(old)), FAR, 2);
    }

    /** With very slow heartbeats the lease does not expire, as on a machine whose clock has stood still. */
    @ParameterizedTest
    @EnumSource(names = {"READ", "WRITE_ZEROES"})
    void aResultFromTheObjectMapWaitsForAnOsdToConfirmOwnership(Operation operation) throws Exception {
        try (TestReactor io = new TestReactor(open(name, new Gateway(Duration.ofMinutes(10))))) {
            TestReactor.Request request = io.request(operation, FAR, BLOCK, 0);
            try (AutoCloseable _ = Ceph.pause("osd")) {
                io.channel.submit(request);
                for (int i = 0; i < 10; i++) { // librbd answers these from the object map too, but they need no check.
                    assertThat(io.run(Operation.DISCARD, FAR, 4 << 20)).isZero();
                }
                assertThat(request.completions).isZero();
            }
            assertThat(io.await(request)).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFormerOwnersReadsOfZeroesOrParentDataFailVerification(boolean cloned) throws Exception {
        String image = cloned ? cloneWithData() : name;
        try (RbdImage old = bareClient(image);
                Arena arena = Arena.ofConfined()) {
            ResultVerifier verifier = new ResultVerifier(old, old.id());
            MemorySegment data = arena.allocate(2 * BLOCK).copyFrom(MemorySegment.ofArray(pattern(1, 2 * BLOCK)));
            claim(old);
            awaitOwner(List.of(open(image, new Gateway(Duration.ofMillis(100)))));

            assertThat(ImageIoLease.meansLostLock(verifier.verify(Operation.READ, 0, 2 * BLOCK, data.address())))
                    .isEqualTo(cloned);
            data.asSlice(BLOCK).fill((byte) 0);
            assertThat(verifier.verify(Operation.READ, 0, 2 * BLOCK, data.address()))
                    .isEqualTo(-RadosClient.BLOCKLISTED);
        }
    }

    private String cloneWithData() throws IOException {
        try (RbdBackend parent = open(name, newGateway())) {
            parent.write(FAR, MemorySegment.ofArray(pattern(1, BLOCK)));
        }
        Ceph.run("rbd snap create " + name + "@base");
        Ceph.run("rbd clone --rbd-default-clone-format 2 " + name + "@base " + name + "-clone");
        return name + "-clone";
    }

    @Test
    void theLastTargetToLeaveRemovesTheHeartbeatObject() throws Exception {
        RbdBackend first = open(name, newGateway());
        RbdBackend last = open(name, newGateway());
        try (RbdImage image = bareClient()) {
            String object = "nvmf4j." + image.id().image();
            first.close();
            assertThat(image.rados.attributes(object)).hasSize(1);
            last.close();
            assertThat(Ceph.run("rados -p rbd ls").lines()).isNotEmpty().doesNotContain(object);
        }
    }

    /** Simulates a target that was paused after it had checked its lease. */
    @Test
    void aWriteThatIsAlreadyInTheOldOwnersLibrbdCannotLand() throws Exception {
        try (RbdImage old = bareClient();
                Arena arena = Arena.ofConfined()) {
            MemorySegment data = arena.allocate(BLOCK).copyFrom(MemorySegment.ofArray(pattern(1, BLOCK)));
            assertThat(old.tryLock()).isTrue();
            claim(old);
            assertThat(Librbd.rbd_write(old.handle, 0, BLOCK, data)).isEqualTo(BLOCK);
            RbdBackend next = awaitOwner(List.of(open(name, newGateway())));
            next.write(0, MemorySegment.ofArray(pattern(2, BLOCK)));

            assertThat(ImageIoLease.meansLostLock(Librbd.rbd_write(old.handle, 0, BLOCK, data)))
                    .isTrue();
            assertHolds(next, 0, 2);
            assertThat(Ceph.run("ceph osd blocklist ls"))
                    .contains(old.rados.address() + " "
                            + LocalDate.now(UTC).plusDays(365).getYear());
        }
    }

    @Test
    void aClaimIsFencedEvenIfSomeoneHasRemovedItsLock() throws Exception {
        try (RbdImage old = bareClient()) {
            claim(old);
            RbdBackend next = open(name, newGateway());
            assertThat(next.isAccessible()).isFalse();

            awaitOwner(List.of(next));

            assertThatThrownBy(() -> claim(old)).hasMessageContaining("blocklisted");
        }
    }

    @Test
    void aLoneOwnerThatIsBlocklistedComesBack() throws Exception {
        RbdBackend backend = open(name, newGateway());
        AtomicInteger losses = countOwnershipLosses(backend);
        backend.write(0, MemorySegment.ofArray(pattern(1, BLOCK)));
        try (RbdImage other = bareClient()) {
            other.rados.blocklist(other.lockHolder());
        }

        await("its return", () -> losses.get() == 1 && backend.isAccessible());

        assertHolds(backend, 0, 1);
    }

    @Test
    void anOutageCompletesTheWaitingRequestsAndKeepsTheOwner() throws Exception {
        RbdBackend owner = open(name, newGateway());
        RbdBackend standby = open(name, newGateway());
        AtomicInteger losses = countOwnershipLosses(owner);
        try (TestReactor io = new TestReactor(owner)) {
            assertThat(io.write(0, pattern(1, BLOCK), false)).isZero();
            try (AutoCloseable _ = Ceph.pause("mon", "osd")) {
                long startNanos = System.nanoTime();
                TestReactor.Request read = io.request(Operation.READ, 0, BLOCK, 2 * BLOCK);
                io.channel.submit(read);
                assertThat(io.write(0, pattern(2, BLOCK), false)).isEqualTo(SharedStorage.IN_DOUBT);
                assertThat(io.await(read)).isEqualTo(SharedStorage.IN_DOUBT);
                io.pool.segment().fill((byte) 0);
                assertThat(io.write(0, pattern(3, BLOCK), false)).isEqualTo(SharedStorage.REFUSED);
                await(
                        "more than the peer timeout",
                        () -> System.nanoTime() - startNanos > 1.5 * newGateway().peerTimeoutNanos);
                assertThat(opened).allMatch(one -> one.problem().orElseThrow().contains("does not answer"));
            }
            await("the owner's return", () -> io.reactor.turn() == 0 && owner.isAccessible());
            await("the standby's return", () -> standby.problem().isEmpty());

            assertThat(io.pool.segment().get(JAVA_LONG, 2 * BLOCK)).isZero();
            assertThat(io.read(0, BLOCK)).isEqualTo(pattern(2, BLOCK));
        }
        assertThat(losses).hasValue(0);
        assertThat(logs.lines).noneMatch(line -> line.contains("blocklisted"));
    }

    /** As when one OSD of many is down: another target would be no better off. */
    @Test
    void stuckWritesDoNotBlockHeartbeats() throws Exception {
        Ceph.run("ceph osd pool create stuck 1");
        ImageName image = ImageName.parse(Ceph.newImage(SIZE, "--data-pool stuck"));
        RbdBackend owner = RbdBackend.open(new RbdOptions(image, Ceph.CONF, "admin", null, BLOCK, false, newGateway()));
        opened.add(owner);
        try (TestReactor io = new TestReactor(owner)) {
            Ceph.run("ceph osd pool set stuck size 2");
            Ceph.run("ceph osd pool set stuck min_size 2");
            List<TestReactor.Request> writes = IntStream.range(0, 4)
                    .mapToObj(i -> io.request(Operation.WRITE, (long) i << 22, 1 << 20, (long) i << 20))
                    .toList();
            writes.forEach(io.channel::submit);
            long startNanos = System.nanoTime();
            await(
                    "more than a lease",
                    () -> io.reactor.turn() == 0 && System.nanoTime() - startNanos > newGateway().peerTimeoutNanos);
            boolean accessible = owner.isAccessible();
            List<Integer> early =
                    writes.stream().map(write -> write.completions).toList();
            Ceph.run("ceph osd pool set stuck min_size 1");

            assertThat(accessible).isTrue();
            assertThat(early).containsOnly(0);
            assertThat(writes).allMatch(write -> io.await(write) == 0);
        }
    }

    /** librbd starts that cache when it takes the lock, which may be long after the image was opened. */
    @Test
    void aStandbyTakesNoImageThatHasSinceBeenGivenAPersistentCache() throws Exception {
        RbdBackend owner = open(name, newGateway());
        RbdBackend standby = open(name, newGateway());
        Ceph.run("rbd config image set " + name + " rbd_persistent_cache_mode ssd");

        owner.close();

        await("its decision", () -> standby.isAccessible() || standby.problem().isPresent());
        assertThat(standby.problem().orElse("")).contains("overrides rbd_persistent_cache_mode");
        Ceph.run("rbd config image remove " + name + " rbd_persistent_cache_mode");
        awaitOwner(List.of(standby));
    }

    /** Such a client, as QEMU is, takes the lock with its first write and would give it to anyone who asks. */
    @Test
    void aForeignClientKeepsItsLockAndCannotTakeATargets() throws Exception {
        RbdBackend backend;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment data = arena.allocate(BLOCK).copyFrom(MemorySegment.ofArray(pattern(1, BLOCK)));
            try (RbdImage guest = bareClient()) {
                assertThat(Librbd.rbd_write(guest.handle, 0, BLOCK, data)).isEqualTo(BLOCK);
                backend = open(name, newGateway());
                long startNanos = System.nanoTime();
                await(
                        "more than the peer timeout",
                        () -> System.nanoTime() - startNanos > 1.5 * newGateway().peerTimeoutNanos);

                assertThat(backend.isAccessible()).isFalse();
                assertThat(backend.problem().orElseThrow()).contains(guest.rados.address(), "not an nvmf4j target");
                assertThat(Librbd.rbd_write(guest.handle, FAR, BLOCK, data)).isEqualTo(BLOCK);
            }
            assertHolds(awaitOwner(opened), FAR, 1);
            try (RbdImage guest = bareClient()) {
                assertThat(Librbd.rbd_write(guest.handle, 0, BLOCK, data)).isNegative();
            }
        }
        assertThat(backend.isAccessible()).isTrue();
    }

    @Test
    void imagesSpreadToATargetThatHasTheSameHostsAndAgainWhenItReturns() throws Exception {
        List<String> names = List.of(name, Ceph.newImage(SIZE), Ceph.newImage(SIZE), Ceph.newImage(SIZE));
        Gateway first = newGateway();
        List<RbdBackend> staying = openAll(names, first, "hosts");
        for (int round = 0; round < 2; round++) {
            Gateway second = newGateway();
            List<RbdBackend> coming = openAll(names, second, "fewer-hosts");
            await(
                    "all to meet",
                    () -> staying.stream().allMatch(one -> one.peers().equals(List.of("fewer-hosts"))));
            assertThat(first.owned).hasValue(4);

            coming.forEach(one -> one.announce("hosts", ""));

            await(
                    "two each",
                    () -> Stream.of(staying, coming).allMatch(all -> owners(all).size() == 2));
            coming.forEach(RbdBackend::close);
            await("all back", () -> owners(staying).size() == 4);
        }
        assertThat(logs.lines).filteredOn(line -> line.contains("handing")).hasSizeLessThanOrEqualTo(6);
    }

    private static Gateway newGateway() {
        return new Gateway(Duration.ofMillis(200));
    }

    private RbdBackend open(String image, Gateway gateway) throws IOException {
        RbdBackend backend = RbdBackend.open(Ceph.options(image, gateway));
        opened.add(backend);
        return backend;
    }

    private List<RbdBackend> openAll(List<String> images, Gateway gateway, String hostsDigest) throws IOException {
        for (String image : images) {
            open(image, gateway).announce(hostsDigest, hostsDigest);
        }
        return List.copyOf(opened).subList(opened.size() - images.size(), opened.size());
    }

    private RbdImage bareClient() throws IOException {
        return bareClient(name);
    }

    private static RbdImage bareClient(String image) throws IOException {
        RbdOptions options = Ceph.options(image, Gateway.PROCESS);
        try (RbdImage found = RbdImage.find(options)) {
            return RbdImage.reopen(options, found.id(), false);
        }
    }

    private static void claim(RbdImage image) throws IOException {
        new PeerHeartbeats(image.rados, image.id(), Gateway.PROCESS)
                .write(new PeerHeartbeats.Entry(
                        PeerHeartbeats.Entry.CLAIMING, 1, PeerHeartbeats.NONE, PeerHeartbeats.NONE, ""));
    }

    private static List<RbdBackend> owners(List<RbdBackend> backends) {
        return backends.stream().filter(RbdBackend::isAccessible).toList();
    }

    private RbdBackend awaitOwner(List<RbdBackend> candidates) {
        await("an owner", () -> !owners(candidates).isEmpty());
        assertThat(owners(opened)).hasSize(1);
        return owners(candidates).getFirst();
    }

    private static void assertHolds(RbdBackend backend, long offset, int seed) throws IOException {
        byte[] found = new byte[BLOCK];
        backend.read(offset, MemorySegment.ofArray(found));
        assertThat(found).isEqualTo(pattern(seed, BLOCK));
    }

    private static AtomicInteger countOwnershipLosses(RbdBackend backend) {
        AtomicInteger count = new AtomicInteger();
        backend.watch(new SharedStorage.Observer() {
            @Override
            public void onAccessChanged() {}

            @Override
            public void onGrown() {}

            @Override
            public CompletableFuture<?> onOwnershipLost() {
                return CompletableFuture.completedFuture(count.incrementAndGet());
            }
        });
        return count;
    }
}
