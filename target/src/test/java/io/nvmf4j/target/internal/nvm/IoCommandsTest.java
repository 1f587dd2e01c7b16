package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.HealthLog;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class IoCommandsTest extends OnBench {
    private static Command blocks(int opcode, long firstBlock, int count) {
        return Io.blocks(new Command(), opcode, 1, firstBlock, count, false);
    }

    private static byte[] ranges(long... firstAndCount) {
        byte[] data = new byte[4096];
        for (int i = 0; i < firstAndCount.length; i += 2) {
            Io.putRange(MemorySegment.ofArray(data), i * 8L, firstAndCount[i], firstAndCount[i + 1]);
        }
        return data;
    }

    @Test
    void eachCommandReachesItsBlocks() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        host.write(10, 6, 7).result();
        host.io.send(blocks(Opcode.WRITE_ZEROES, 11, 1)).result();
        host.io
                .send(Io.deallocate(new Command(), 1, 3), ranges(13, 1, 0, 0, 15, 1))
                .result();
        byte[] read = host.read(1, 9, 8).page().toArray(Wire.U8);
        assertThat(IntStream.range(0, 8).map(block -> read[block * Disk.BLOCK]))
                .containsExactly(0, 7, 0, 7, 0, 7, 0, 0);
        MemorySegment health = host.log(Admin.LOG_HEALTH, 0, 512).page();
        assertThat(HealthLog.READ_COMMANDS.get(health)).isEqualTo(1);
        assertThat(HealthLog.WRITE_COMMANDS.get(health)).isEqualTo(1);
    }

    @Test
    void durabilityIsAskedOfTheBackend() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        host.io
                .send(Io.blocks(new Command(), Opcode.WRITE, 1, 0, 1, true), FakeHost.filled(1, 1))
                .result();
        host.write(0, 1, 2).result();
        host.flush().result();
        host.setFeature(Admin.FEATURE_WRITE_CACHE, 0).result();
        host.write(0, 1, 3).result();
        assertThat(disk.log).containsExactly("WRITE durably", "WRITE", "FLUSH", "WRITE durably");
    }

    @Test
    void aWrongCommandGetsItsStatusAndChangesNothing() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        byte[] fused = new byte[Command.BYTES];
        blocks(Opcode.WRITE, 0, 1).writeTo(MemorySegment.ofArray(fused), 0);
        fused[1] |= 1;
        assertThat(List.of(
                        host.write(Disk.BLOCKS - 1, 2, 1),
                        host.write(-1, 1, 1),
                        host.write(1L << 55, 1, 1),
                        host.io.send(blocks(Opcode.WRITE_ZEROES, Disk.BLOCKS, 1)),
                        host.io.send(Io.deallocate(new Command(), 1, 2), ranges(0, 1, Disk.BLOCKS, 1)),
                        host.write(0, 2049, 1),
                        host.io.send(new Command().readFrom(MemorySegment.ofArray(fused), 0), FakeHost.filled(1, 1)),
                        host.read(2, 0, 1),
                        host.read(0, 0, 1),
                        host.io.send(new Command().reset(Opcode.FLUSH, Command.ALL_NAMESPACES)),
                        host.io.send(blocks(Opcode.WRITE, 0, 2), FakeHost.filled(1, 1)),
                        host.io.send(Io.deallocate(new Command(), 1, 2), new byte[16]),
                        host.io.send(new Command().reset(0x7E, 1)),
                        host.connect(host.io, 1, 32)))
                .extracting(call -> call.status() ^ DO_NOT_RETRY)
                .containsExactly(0x80, 0x80, 0x80, 0x80, 0x80, 0x02, 0x02, 0x0B, 0x0B, 0x0B, 0x0F, 0x0F, 0x01, 0x0C);
        assertThat(disk.log).isEmpty();
        assertThat(host.write(0, 2048, 1).status()).isZero();
    }

    @Test
    void aReadOnlyNamespaceRefusesEveryChange() throws IOException {
        disk.readOnly = true;
        bench.serve(disk);
        FakeHost host = host().ready();
        assertThat(List.of(
                        host.write(0, 1, 1),
                        host.io.send(blocks(Opcode.WRITE_ZEROES, 0, 1)),
                        host.io.send(Io.deallocate(new Command(), 1, 1), ranges(0, 1))))
                .allMatch(call -> call.status() == (Status.WRITE_PROTECTED | DO_NOT_RETRY));
        assertThat(IdentifyNamespace.NSATTR.get(
                        host.identify(Admin.CNS_NAMESPACE, 1).page()))
                .isEqualTo(1);
    }

    @Test
    void backendErrorsBecomeStatusesAndSendNoData() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        host.write(0, 1, 9).result();
        disk.errno = Errno.ENOSPC;
        assertThat(Status.code(host.write(0, 1, 1).status())).isEqualTo(Status.CAPACITY_EXCEEDED);
        disk.errno = Errno.EIO;
        assertThat(Status.code(host.flush().status())).isEqualTo(Status.WRITE_FAULT);
        Call read = host.read(1, 0, 1);
        assertThat(Status.code(read.status())).isEqualTo(Status.UNRECOVERED_READ_ERROR);
        assertThat(read.data).containsOnly(0);
    }

    @Test
    void anaStatesApplyToOneListenerAndAllowAnotherPath() throws IOException {
        bench.serve(disk);
        FakeHost first = host().ready();
        FakeHost second = host();
        second.port = 2;
        second.ready();
        first.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.ANA_CHANGED.bit());
        Call event = first.askForEvent();
        bench.await(bench.engine.setAnaState(TargetBench.FIRST, 1, AnaLog.INACCESSIBLE));
        assertThat(event.result()).isEqualTo(0x000C0302);
        assertThat(AnaLog.readFrom(first.log(Admin.LOG_ANA, 0, 8208).page()).groups())
                .containsExactly(new AnaLog.Group(1, AnaLog.INACCESSIBLE, List.of(1)));
        assertThat(first.write(0, 1, 1).status()).isEqualTo(Status.ANA_INACCESSIBLE);
        assertThat(second.write(0, 1, 1).status()).isZero();
    }
}
