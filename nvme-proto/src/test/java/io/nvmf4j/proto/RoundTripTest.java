package io.nvmf4j.proto;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.proto.nvm.Io;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.UUID;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class RoundTripTest {
    private static Command overTheWire(Command command) {
        MemorySegment wire = MemorySegment.ofArray(new byte[Command.BYTES + 3]);
        command.writeTo(wire, 3);
        return new Command().readFrom(wire, 3);
    }

    @Property(seed = "1", tries = 200)
    void anyCommandKeepsItsBytes(@ForAll @Size(Command.BYTES) byte[] bytes) {
        Command copy = new Command();
        copy.copyFrom(new Command().readFrom(MemorySegment.ofArray(bytes), 0));
        byte[] out = new byte[Command.BYTES];
        copy.writeTo(MemorySegment.ofArray(out), 0);
        assertThat(out).isEqualTo(bytes);
    }

    @Property(seed = "2", tries = 300)
    void write(
            @ForAll int nsid,
            @ForAll long firstBlock,
            @ForAll @IntRange(min = 1, max = Io.MAX_BLOCK_COUNT) int blockCount,
            @ForAll boolean durable,
            @ForAll @IntRange(max = 0xFFFF) int id,
            @ForAll long address,
            @ForAll @IntRange(max = Sgl.MAX_KEYED_BYTES) int length,
            @ForAll int key) {
        Command c = overTheWire(Io.blocks(new Command(), Opcode.WRITE, nsid, firstBlock, blockCount, durable)
                .id(id)
                .keyedSgl(address, length, key));
        assertThat(List.<Object>of(c.opcode(), c.nsid(), Io.firstBlock(c), Io.blockCount(c), Io.isDurable(c), c.id()))
                .containsExactly(Opcode.WRITE, nsid, firstBlock, blockCount, durable, id);
        assertThat(List.<Object>of(c.usesSgl(), c.sglType(), c.sglAddress(), (int) c.sglLengthBytes(), c.sglKey()))
                .containsExactly(true, Sgl.KEYED, address, length, key);
    }

    @Property(seed = "3", tries = 200)
    void connect(
            @ForAll @IntRange(max = 0xFFFF) int queueId,
            @ForAll @IntRange(min = 1, max = 0x1_0000) int entries,
            @ForAll @IntRange int keepAliveMillis,
            @ForAll boolean flowControl) {
        Command c = overTheWire(Fabrics.connect(new Command(), queueId, entries, keepAliveMillis, flowControl));
        assertThat(List.<Object>of(
                        Fabrics.queueId(c),
                        Fabrics.queueEntries(c),
                        (int) Fabrics.keepAliveMillis(c),
                        Fabrics.hasFlowControl(c)))
                .containsExactly(queueId, entries, keepAliveMillis, flowControl);
    }

    @Property(seed = "4", tries = 200)
    void getLog(
            @ForAll @IntRange(max = 255) int logId,
            @ForAll long offset,
            @ForAll @IntRange(min = 1, max = 1 << 28) int dwords,
            @ForAll boolean retain) {
        Command c = overTheWire(Admin.getLog(new Command(), logId, 0, offset, 4 * dwords, retain));
        assertThat(List.<Object>of(
                        Admin.logId(c), Admin.logOffsetBytes(c), Admin.logLengthBytes(c), Admin.retainsEvent(c)))
                .containsExactly(logId, offset, 4L * dwords, retain);
    }

    @Property(seed = "5", tries = 200)
    void completion(
            @ForAll long result,
            @ForAll @IntRange(max = 0xFFFF) int head,
            @ForAll @IntRange(max = 0xFFFF) int queueId,
            @ForAll @IntRange(max = 0xFFFF) int id,
            @ForAll @IntRange(max = 0x7FFF) int status) {
        MemorySegment wire = MemorySegment.ofArray(new byte[Completion.BYTES]);
        new Completion().set(result, head, queueId, id, status).writeTo(wire, 0);
        Completion c = new Completion().readFrom(wire, 0);
        assertThat(List.<Object>of(c.result(), c.queueHead(), c.queueId(), c.commandId(), c.status()))
                .containsExactly(result, head, queueId, id, status);
        assertThat(Completion.commandIdAt(wire, 0)).isEqualTo(id);
    }

    @Property(seed = "6", tries = 100)
    void namespaceIds(@ForAll long a, @ForAll long b, @ForAll long eui64) {
        NamespaceIds ids = new NamespaceIds(new UUID(a, b), new UUID(b, a), eui64);
        MemorySegment page = MemorySegment.ofArray(new byte[Admin.IDENTIFY_BYTES]);
        ids.writeTo(page);
        assertThat(NamespaceIds.readFrom(page)).isEqualTo(ids);
    }

    @Property(seed = "7", tries = 100)
    void anaLog(
            @ForAll long changes,
            @ForAll @Size(max = 9) List<Integer> first,
            @ForAll @Size(max = 9) List<Integer> second) {
        AnaLog log = new AnaLog(
                changes,
                List.of(new AnaLog.Group(1, AnaLog.OPTIMIZED, first), new AnaLog.Group(7, AnaLog.CHANGING, second)));
        assertThat(AnaLog.readFrom(log.encode())).isEqualTo(log);
    }

    @Property(seed = "8", tries = 300)
    void addresses(@ForAll("nqns") String nqn, @ForAll @IntRange(max = 65535) int port, @ForAll @IntRange int nsid) {
        NvmeUri uri = new NvmeUri(new Endpoint(TransportType.RDMA, "fe80::1%eth0", port), nqn, nsid);
        assertThat(NvmeUri.of(uri.toUri())).isEqualTo(uri);
    }

    @Provide
    Arbitrary<String> nqns() {
        return Arbitraries.strings()
                .withCharRange(' ', 'ÿ')
                .ofMinLength(1)
                .ofMaxLength(12)
                .filter(Nqn::isValid);
    }
}
