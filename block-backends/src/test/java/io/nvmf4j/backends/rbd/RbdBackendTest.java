package io.nvmf4j.backends.rbd;

import static io.nvmf4j.backends.TestReactor.pattern;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Errno;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ConnectException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** One target on an image, beyond the contract of every backend. */
@Tag("slow")
final class RbdBackendTest {
    private static final int SIZE = 1 << 20;
    private static final int BLOCK = 4096;

    @Test
    void anAcknowledgedWriteIsInTheClusterThoughTheConfigurationAsksForACache() throws IOException {
        String name = Ceph.newImage(SIZE);
        try (Backend backend = Ceph.builder(name).open();
                TestReactor io = new TestReactor(backend)) {
            assertThat(io.write(0, pattern(1, BLOCK), false)).isZero();

            assertThat(Ceph.bytesFrom("rbd export " + name + " -")).startsWith(pattern(1, BLOCK));
            assertThat(backend.supportsReservations()).isFalse();
        }
        assertThat(Ceph.run("rbd lock ls " + name)).isEmpty();
    }

    @Test
    void aLongDiscardOrZeroingReachesItsEndAndNoFurther() throws IOException {
        long length = 5L << 30;
        String name = Ceph.newImage(length + SIZE);
        try (Backend backend = Ceph.builder(name).open();
                TestReactor io = new TestReactor(backend)) {
            for (Operation operation : new Operation[] {Operation.WRITE_ZEROES, Operation.DISCARD}) {
                assertThat(io.write(length - BLOCK, pattern(1, 2 * BLOCK), false))
                        .isZero();

                assertThat(io.run(operation, 0, length)).isZero();

                assertThat(io.read(length - BLOCK, BLOCK)).isEqualTo(new byte[BLOCK]);
                assertThat(io.read(length, BLOCK))
                        .isEqualTo(Arrays.copyOfRange(pattern(1, 2 * BLOCK), BLOCK, 2 * BLOCK));
            }
        }
    }

    @Test
    void aSnapshotIsAnotherDiskThatKeepsItsDataAndAReaderFollowsTheImage() throws IOException {
        String name = Ceph.newImage(SIZE);
        try (Backend image = Ceph.builder(name).open()) {
            image.write(0, MemorySegment.ofArray(pattern(1, BLOCK)));
            Ceph.run("rbd snap create " + name + "@then");
            try (Backend snapshot = Ceph.builder(name + "@then").open();
                    Backend reader = Ceph.builder(name).readOnly(true).open();
                    TestReactor old = new TestReactor(snapshot);
                    TestReactor current = new TestReactor(reader)) {
                image.write(0, MemorySegment.ofArray(pattern(2, BLOCK)));

                assertThat(snapshot.readOnly()).isTrue();
                assertThat(snapshot.identity()).isNotEqualTo(image.identity());
                assertThat(old.read(0, BLOCK)).isEqualTo(pattern(1, BLOCK));
                assertThat(current.read(0, BLOCK)).isEqualTo(pattern(2, BLOCK));
                assertThat(current.write(0, new byte[BLOCK], false)).isEqualTo(Errno.EROFS);
                assertThatThrownBy(() -> snapshot.writeZeroes(0, BLOCK)).hasMessageContaining("read-only");
            }
        }
    }

    @Test
    void theIdentityFollowsTheImageAndNotItsName() throws IOException {
        String name = Ceph.newImage(SIZE);
        String first = identityOf(name);
        Ceph.run("rbd rename " + name + " " + name + "-renamed");
        Ceph.run("rbd create --size 1M " + name);
        Ceph.run("rbd namespace create rbd/tenant");
        Ceph.run("rbd create --size 1M rbd/tenant/disk");

        assertThat(identityOf(name + "-renamed")).isEqualTo(first);
        assertThat(identityOf(name)).isNotEqualTo(first);
        assertThat(identityOf("rbd/tenant/disk")).contains("/tenant/");
    }

    @Test
    void aTargetThatRejoinsDoesNotTakeANewImageForTheOld() throws IOException {
        String name = Ceph.newImage(SIZE);
        RbdOptions options = Ceph.options(name, Gateway.PROCESS);
        try (RbdImage old = RbdImage.find(options)) {
            RbdImage.Id id = old.id();
            Ceph.run("rbd rm " + name);
            Ceph.run("rbd create --size 1M " + name);

            assertThatThrownBy(() -> RbdImage.reopen(options, id, false)).hasMessageContaining("add it again");
        }
    }

    private static String identityOf(String name) throws IOException {
        try (Backend backend = Ceph.builder(name).open()) {
            return backend.identity();
        }
    }

    @Test
    void growsFromEitherSideAndFailsPastTheEndOfAShrunkImage() throws Exception {
        String name = Ceph.newImage(SIZE);
        try (Backend backend = Ceph.builder(name).open();
                TestReactor io = new TestReactor(backend)) {
            backend.grow(2 * SIZE);
            assertThat(Ceph.run("rbd info " + name)).contains("size 2 MiB");
            Ceph.run("rbd resize --size 3M " + name);
            Ceph.await("the new size", () -> backend.sizeBytes() == 3 * SIZE);
            assertThat(io.write(3 * SIZE - BLOCK, pattern(1, BLOCK), false)).isZero();

            Ceph.run("rbd resize --size 1M --allow-shrink " + name);

            assertThat(io.write(2 * SIZE, pattern(1, BLOCK), false)).isNotZero();
            assertThat(io.run(Operation.READ, SIZE - BLOCK, 2 * BLOCK)).isNotZero();
            assertThat(backend.sizeBytes()).isEqualTo(3 * SIZE);
            Ceph.await("the smaller size", () -> measure(backend) == SIZE);
            assertThat(io.write(SIZE - BLOCK, pattern(1, 2 * BLOCK), false)).isNotZero();
            assertThat(io.write(SIZE - BLOCK, pattern(1, BLOCK), false)).isZero();
        }
    }

    private static long measure(Backend backend) {
        return ((RbdBackend) backend).measureBytes();
    }

    /** A host that merged the two would compute an LBA for one target, and send it to the other. */
    @Test
    void anotherBlockSizeMakesAnotherDisk() throws IOException {
        String name = Ceph.newImage(SIZE);
        String usual = identityOf(name);
        String id = Ceph.run("rbd info " + name).replaceFirst("(?s).*\\sid: (\\w+).*", "$1");
        String fsid = Files.readString(Ceph.CONF).replaceFirst("(?s).*fsid = (\\S+).*", "$1");

        assertThat(usual).matches("rbd:" + fsid + "/\\d+//" + id);
        try (Backend small = Ceph.builder(name).blockSize(512).open()) {
            assertThat(small.identity()).isEqualTo(usual + "#512");
        }
    }

    @Test
    void zeroingAndDiscardingPartsOfACloneChangeNothingAroundThem() throws IOException {
        String parent = Ceph.newImage(SIZE, "--object-size 128K");
        byte[] wanted = pattern(1, SIZE);
        try (Backend backend = Ceph.builder(parent).open()) {
            backend.write(0, MemorySegment.ofArray(wanted));
        }
        Ceph.run("rbd snap create " + parent + "@base");
        Ceph.run("rbd clone --rbd-default-clone-format 2 " + parent + "@base " + parent + "-clone");
        try (Backend clone = Ceph.builder(parent + "-clone").blockSize(512).open();
                TestReactor io = new TestReactor(clone)) {
            for (int[] range : new int[][] {{512, 1024}, {(128 << 10) - 512, (256 << 10) + 512}}) {
                assertThat(io.run(Operation.WRITE_ZEROES, range[0], range[1] - range[0]))
                        .isZero();
                Arrays.fill(wanted, range[0], range[1], (byte) 0);
            }
            int from = (512 << 10) - 512;
            int to = (704 << 10) + 512;
            assertThat(io.run(Operation.DISCARD, from, to - from)).isZero();

            byte[] found = io.read(0, SIZE);
            for (int at = from; at < to; at += 512) {
                if (Arrays.equals(found, at, at + 512, new byte[512], 0, 512)) {
                    Arrays.fill(wanted, at, at + 512, (byte) 0);
                }
            }
            assertThat(found).isEqualTo(wanted);
        }
    }

    @Test
    void aSnapshotThatIsRemovedFailsItsReadsAtOnce() throws Exception {
        String name = Ceph.newImage(SIZE);
        Ceph.run("rbd snap create " + name + "@then");
        try (Backend snapshot = openWithoutHeartbeats(name + "@then");
                TestReactor io = new TestReactor(snapshot)) {
            assertThat(io.read(0, BLOCK)).isEqualTo(new byte[BLOCK]);
            Ceph.run("rbd snap rm " + name + "@then");

            assertThat(io.run(Operation.READ, 0, BLOCK)).isNotZero();
            assertThatThrownBy(() -> snapshot.read(0, MemorySegment.ofArray(new byte[BLOCK])))
                    .isInstanceOf(IOException.class);
        }
    }

    /** Removal first moves a snapshot to the trash. Other clients are notified only once its data is gone. */
    @Test
    void aSnapshotWhoseRemovalHasBegunGivesNoZeroes() throws Exception {
        String name = Ceph.newImage(SIZE);
        Ceph.run("rbd snap create " + name + "@then");
        Ceph.run("rbd clone --rbd-default-clone-format 2 " + name + "@then " + name + "-keeps-it-in-the-trash");
        try (Backend snapshot = openWithoutHeartbeats(name + "@then");
                TestReactor io = new TestReactor(snapshot)) {
            Ceph.run("rbd snap rm " + name + "@then");

            assertThat(io.run(Operation.READ, 0, BLOCK)).isEqualTo(Errno.EIO);
        }
    }

    @Test
    void aWriteAcrossTheEndOfAnImageThatHasJustShrunkFails() throws Exception {
        String name = Ceph.newImage(2 * SIZE);
        try (Backend backend = openWithoutHeartbeats(name);
                TestReactor io = new TestReactor(backend)) {
            Ceph.run("rbd resize --size 1M --allow-shrink " + name);

            assertThat(io.write(SIZE - BLOCK, pattern(1, 2 * BLOCK), false)).isEqualTo(Errno.EIO);
            assertThat(io.run(Operation.WRITE_ZEROES, SIZE - BLOCK, 2 * BLOCK)).isEqualTo(Errno.EIO);
            assertThatThrownBy(() -> backend.writeZeroes(SIZE - BLOCK, 2 * BLOCK))
                    .isInstanceOf(IOException.class);
            assertThat(io.write(SIZE - BLOCK, pattern(1, BLOCK), false)).isZero();
        }
    }

    /** The request has no data buffer, so a write throws before librbd has it, and a read throws afterwards. */
    @ParameterizedTest
    @EnumSource(names = {"READ", "WRITE"})
    void anExceptionFailsOnlyItsOwnRequest(Operation operation) throws IOException {
        String name = Ceph.newImage(SIZE);
        try (Backend backend = Ceph.builder(name).open();
                TestReactor io = new TestReactor(backend)) {
            TestReactor.Request broken = new TestReactor.Request();
            broken.operation = operation;
            broken.lengthBytes = BLOCK;
            io.channel.submit(broken);

            assertThat(io.write(0, pattern(1, BLOCK), false)).isZero();
            assertThat(io.await(broken)).isEqualTo(Errno.EIO);
            assertThat(broken.completions).isOne();
        }
        assertThat(Ceph.run("rbd lock ls " + name)).isEmpty();
    }

    /** This backend's monitor does not examine the image again during the test. */
    private static Backend openWithoutHeartbeats(String name) throws IOException {
        return RbdBackend.open(Ceph.options(name, new Gateway(Duration.ofMinutes(10))));
    }

    /** Such a user can open the image but cannot watch it, and so would miss a resize or the removal of a snapshot. */
    @Test
    void aUserWhoMayOnlyReadIsRefusedAtOnce(@TempDir Path directory) throws IOException {
        String name = Ceph.newImage(SIZE);
        Path keyring = Files.writeString(directory.resolve("reader"), """
                [client.reader]
                key = AQAAAAAAAAAAABAAAQEBAQEBAQEBAQEBAQEBAQ==
                caps mon = "profile rbd"
                caps osd = "profile rbd-read-only"
                """);
        Ceph.run("ceph auth import -i " + keyring);

        assertThatThrownBy(Ceph.builder(name).user("reader").keyring(keyring).readOnly(true)::open)
                .hasMessageContainingAll(name, "'profile rbd'");
    }

    @Test
    void readsAndWritesTheFirstFormatOfAnEntry() throws IOException {
        String sample = Files.readString(Path.of("../api/stored/1/ceph.entry"));
        RbdOptions options = Ceph.options(Ceph.newImage(SIZE), Gateway.PROCESS);
        try (RbdImage image = RbdImage.find(options)) {
            String object = "nvmf4j." + image.id().image();
            image.rados.setAttribute(object, "target.127.0.0.1:0/7", sample);
            PeerHeartbeats heartbeats = new PeerHeartbeats(image.rados, image.id(), Gateway.PROCESS);

            PeerHeartbeats.Entry entry = heartbeats.read().getFirst().entry();
            heartbeats.write(entry);

            String hostsDigest = "ff208a21-58f0-8506-8c3c-238d4472b2cb";
            String description = sample.substring(sample.indexOf('\n') + 1);
            assertThat(entry)
                    .isEqualTo(
                            new PeerHeartbeats.Entry("leaving", 3, "192.0.2.2:0/2108975421", hostsDigest, description));
            assertThat(image.rados.attributes(object)).containsEntry("target." + heartbeats.self, sample);
            assertThat(PeerHeartbeats.Entry.parse(sample.replaceFirst("\n", " more\n")))
                    .isEqualTo(entry);
            assertThat(PeerHeartbeats.Entry.parse("2" + sample.substring(1)).state())
                    .isEqualTo("claiming");
        }
    }

    @Test
    void saysWhatIsMissing() {
        String name = Ceph.newImage(SIZE);
        assertThatThrownBy(Ceph.builder("absent/image")::open)
                .isInstanceOf(FileNotFoundException.class)
                .hasMessageContaining("no pool 'absent'");
        assertThatThrownBy(Ceph.builder("rbd/absent")::open)
                .isInstanceOf(FileNotFoundException.class)
                .hasMessageContainingAll("'rbd/absent'", "rbd create");
        assertThatThrownBy(Ceph.builder(name + "@absent")::open).hasMessageContaining("rbd snap create");
        assertThatThrownBy(Ceph.builder(name).configFile(Ceph.CONF.resolveSibling("absent"))::open)
                .hasMessageContaining("cannot read Ceph's configuration");
        assertThatThrownBy(() -> Backends.rbd("image")).hasMessageContaining("POOL/IMAGE");
    }

    @Test
    void saysWhatIsWrongWithAKeyring(@TempDir Path directory) throws IOException {
        String name = Ceph.newImage(SIZE);
        Path wrong = Files.writeString(
                directory.resolve("wrong"), "[client.gateway]\nkey = AQAAAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAAAA==\n");

        assertThatThrownBy(Ceph.builder(name).keyring(wrong)::open)
                .hasMessageContainingAll("refuses 'client.gateway'", "keyring");
        assertThatThrownBy(Ceph.builder(name).user("client.other")::open)
                .hasMessageContainingAll("'client.other'", "keyring");
        assertThatThrownBy(Ceph.builder(name).keyring(directory.resolve("absent"))::open)
                .hasMessageContaining("cannot read the keyring");
    }

    @ParameterizedTest
    @ValueSource(strings = {"mon", "osd"})
    void saysThatTheClusterIsDown(String daemon) throws Exception {
        RbdOptions options = Ceph.options(Ceph.newImage(SIZE), new Gateway(Duration.ofMillis(100)));
        try (AutoCloseable _ = Ceph.pause(daemon)) {
            assertThatThrownBy(() -> RbdBackend.open(options))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContaining("does not answer");
        }
    }

    @Test
    void refusesAnImageThatItCouldNotServeSafely() {
        assertThatThrownBy(Ceph.builder(Ceph.newImage(SIZE, "--image-feature layering"))::open)
                .hasMessageContaining("exclusive-lock");
        String cached = Ceph.newImage(SIZE);
        Ceph.run("rbd config image set " + cached + " rbd_cache true");
        assertThatThrownBy(Ceph.builder(cached)::open).hasMessageContaining("overrides rbd_cache");
    }
}
