package io.nvmf4j.proto;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.nvm.Io;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Our codecs against what Linux really sent. The expected values are those that nvme-cli showed. */
class LinuxBytesTest {
    private static final String VOLUME = "nqn.2026-12.org.example:vol";

    private static Command command(String name) {
        return new Command().readFrom(Golden.segment("command-" + name), 0);
    }

    private static Completion completion(String name) {
        return new Completion().readFrom(Golden.segment("completion-" + name), 0);
    }

    /** Compares all but the command id and the SGL, which belong to the transport. */
    private static void assertSameAsLinux(Command ours, String name) {
        byte[] theirs = Arrays.copyOf(Golden.bytes("command-" + name), Command.BYTES);
        Arrays.fill(theirs, 2, 4, (byte) 0);
        Arrays.fill(theirs, 24, 40, (byte) 0);
        byte[] bytes = new byte[Command.BYTES];
        ours.writeTo(MemorySegment.ofArray(bytes), 0);
        assertThat(bytes).as(name).isEqualTo(theirs);
    }

    @Test
    void buildsTheCommandsThatLinuxSends() {
        Command c = new Command();
        assertSameAsLinux(Fabrics.connect(c, 0, 32, 5000, true), "connect-admin");
        assertSameAsLinux(Fabrics.connect(c, 1, 128, 0, true), "connect-io");
        assertSameAsLinux(Fabrics.propertyGet(c, Property.CAP), "property-get");
        assertSameAsLinux(Fabrics.propertySet(c, Property.CC, 0x460061), "property-set");
        assertSameAsLinux(Admin.identify(c, Admin.CNS_CONTROLLER, 0), "identify-controller");
        assertSameAsLinux(Admin.identify(c, Admin.CNS_NAMESPACE, 1), "identify-namespace");
        assertSameAsLinux(Admin.getLog(c, Admin.LOG_DISCOVERY, 0, 0, 3072, false), "get-log-page-discovery");
        assertSameAsLinux(
                Admin.setFeature(c, Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(2)), "set-features-queues");
        assertSameAsLinux(c.reset(Opcode.KEEP_ALIVE, 0), "keep-alive");
        assertSameAsLinux(c.reset(Opcode.FLUSH, 1), "flush");
        assertSameAsLinux(Io.blocks(c, Opcode.READ, 1, 291, 2, false), "read");
        assertSameAsLinux(Io.blocks(c, Opcode.WRITE, 1, 16, 1, false), "write-in-capsule");
        assertSameAsLinux(Io.blocks(c, Opcode.WRITE, 1, 1110, 8, true), "write-keyed-fua");
        assertSameAsLinux(Io.blocks(c, Opcode.WRITE_ZEROES, 1, 512, 16, false), "write-zeroes");
        assertSameAsLinux(Io.deallocate(c, 1, 1), "dsm");
    }

    @Test
    void readsSglsAndRanges() {
        Command keyed = command("write-keyed-fua");
        assertThat(keyed.sglType()).isEqualTo(Sgl.KEYED_INVALIDATE);
        assertThat(keyed.sglLengthBytes()).isEqualTo(32768);
        assertThat(keyed.sglKey())
                .isEqualTo(Golden.segment("command-write-keyed-fua").get(Wire.LE32, 24 + 11));
        assertThat(keyed.sendsData()).isTrue();
        assertThat(command("read").sendsData()).isFalse();
        assertThat(command("connect-io").sendsData()).isTrue();
        assertThat(command("connect-io").sglType()).isEqualTo(Sgl.IN_CAPSULE);
        assertThat(command("connect-io").sglLengthBytes()).isEqualTo(1024);
        assertThat(Io.rangeFirstBlock(Golden.segment("command-dsm"), 64)).isEqualTo(256);
        assertThat(Io.rangeBlockCount(Golden.segment("command-dsm"), 64)).isEqualTo(32);
    }

    @Test
    void readsCompletions() {
        assertThat(completion("connect").result()).isEqualTo(1);
        assertThat(completion("connect").queueHead()).isEqualTo(1);
        assertThat(Status.describe(completion("error").status())).isEqualTo("Capacity Exceeded (0x081, do not retry)");
        long capabilities = completion("property-get").result();
        assertThat(Property.maxQueueEntries(capabilities)).isEqualTo(128);
        assertThat(Property.readyTimeout(capabilities)).isEqualTo(Duration.ofMillis(7500));
        assertThat(Property.minPageBytes(capabilities)).isEqualTo(4096);
        assertThat(Admin.decodeQueueCount(
                        (int) completion("set-features-queues").result()))
                .isEqualTo(128);
    }

    @Test
    void connectDataMatchesBothWays() {
        ConnectData data = new ConnectData(
                UUID.fromString("11111111-2222-4333-8444-555555555555"),
                0xFFFF,
                VOLUME,
                "nqn.2026-12.org.example:host");
        byte[] ours = new byte[ConnectData.BYTES];
        data.writeTo(MemorySegment.ofArray(ours));
        assertThat(ours).isEqualTo(Golden.bytes("connect-data-admin"));
        assertThat(ConnectData.readFrom(Golden.segment("connect-data-admin"))).isEqualTo(data);
    }

    @Test
    void readsIdentifyController() {
        MemorySegment page = Golden.segment("identify-controller");
        assertThat(IdentifyController.SN.getText(page)).isEqualTo("EXAMPLE0001");
        assertThat(IdentifyController.MN.getText(page)).isEqualTo("Linux");
        assertThat(IdentifyController.SUBNQN.getText(page)).isEqualTo(VOLUME);
        assertThat(Property.describeVersion(IdentifyController.VER.getInt(page)))
                .isEqualTo("1.3.0");
        assertThat(Stream.of(
                                IdentifyController.CMIC,
                                IdentifyController.MDTS,
                                IdentifyController.OAES,
                                IdentifyController.CTRATT,
                                IdentifyController.KAS,
                                IdentifyController.ANAGRPMAX,
                                IdentifyController.MAXCMD,
                                IdentifyController.NN,
                                IdentifyController.ONCS,
                                IdentifyController.VWC,
                                IdentifyController.SGLS,
                                IdentifyController.IOCCSZ)
                        .map(field -> field.getInt(page)))
                .containsExactly(0xB, 8, 0x900, 0x41, 10, 128, 128, 1024, 0xC, 1, 0x100005, 260);
        assertThat(VendorExtension.isAdvertised(page)).isFalse();
    }

    @Test
    void readsIdentifyNamespace() {
        MemorySegment page = Golden.segment("identify-namespace");
        UUID nguid = UUID.fromString("00112233-4455-6677-8899-aabbccddeeff");
        assertThat(IdentifyNamespace.NSZE.get(page)).isEqualTo(0x4000);
        assertThat(IdentifyNamespace.blockSize(page)).isEqualTo(4096);
        assertThat(IdentifyNamespace.metadataBytes(page)).isZero();
        assertThat(IdentifyNamespace.NGUID.getUuid(page)).isEqualTo(nguid);
        assertThat(NamespaceIds.readFrom(Golden.segment("identify-descriptors")))
                .isEqualTo(new NamespaceIds(UUID.fromString("01234567-89ab-4cde-8f01-23456789abcd"), nguid, 0));
    }

    @Test
    void discoveryLogMatchesBothWays() {
        DiscoveryLog log = DiscoveryLog.readFrom(Golden.segment("discovery-log"));
        assertThat(log.generation()).isEqualTo(3);
        assertThat(log.entries())
                .containsExactly(
                        new DiscoveryLog.Entry(1, 1, 3, 1, "192.0.2.1", "4420", Nqn.DISCOVERY),
                        new DiscoveryLog.Entry(1, 1, 2, 1, "192.0.2.1", "4420", VOLUME));
        assertThat(log.encode().toArray(Wire.U8)).isEqualTo(Golden.bytes("discovery-log"));
    }
}
