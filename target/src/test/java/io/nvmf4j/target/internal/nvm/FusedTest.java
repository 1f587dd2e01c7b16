package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.target.testing.FakeHost.filled;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Hosts that connect one after the other get different reactors. */
class FusedTest extends OnBench {
    record Pair(Call compare, Call write) {
        List<Integer> codes() {
            return List.of(Status.code(compare.status()), Status.code(write.status()));
        }
    }

    private static final List<Integer> WON = List.of(0, 0);
    private static final List<Integer> LOST = List.of(Status.COMPARE_FAILURE, Status.FAILED_FUSED);

    private static Call half(FakeHost host, int fuse, int opcode, long block, int count, int value) {
        return host.io.send(
                Io.blocks(new Command(), opcode, 1, block, count, false).fuse(fuse), filled(count, value));
    }

    static Pair swap(FakeHost host, long block, int expected, int replacement) {
        return new Pair(
                half(host, 1, Opcode.COMPARE, block, 1, expected), half(host, 2, Opcode.WRITE, block, 1, replacement));
    }

    private int block(int index) {
        return disk.bytes[index * Disk.BLOCK];
    }

    private void resume() {
        disk.resume();
        bench.settle();
    }

    @Test
    void writesOnlyOnAMatch() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        assertThat(swap(host, 5, 0, 1).codes()).isEqualTo(WON);
        assertThat(swap(host, 5, 0, 2).codes()).isEqualTo(LOST);
        assertThat(block(5)).isEqualTo(1);
        assertThat(disk.log).containsExactly("READ", "WRITE", "READ");
    }

    @Test
    void ofTwoHostsRacingOnABlockExactlyOneWins() throws IOException {
        bench.serve(disk);
        FakeHost one = host().ready();
        FakeHost other = host().ready();
        disk.stalls = true;
        Pair first = swap(one, 5, 0, 1);
        Pair second = swap(other, 5, 0, 2);
        Pair elsewhere = swap(other, 6, 0, 3);
        assertThat(disk.stalled).as("the reads of blocks 5 and 6").hasSize(2);
        resume();
        assertThat(List.of(first.codes(), second.codes(), elsewhere.codes())).containsExactly(WON, LOST, WON);
    }

    @ParameterizedTest
    @ValueSource(strings = {"write", "zeroes", "discard", "copy"})
    void noChangeOnAnotherReactorComesBetweenItsHalves(String change) throws IOException {
        bench.serve(disk);
        FakeHost one = host().ready();
        FakeHost other = host().ready();
        disk.stalls = true;
        Pair pair = swap(one, 5, 0, 1);
        disk.stalls = false;
        Call overlapping = switch (change) {
            case "write" -> other.write(4, 3, 0);
            case "zeroes" -> other.io.send(Io.blocks(new Command(), Opcode.WRITE_ZEROES, 1, 5, 1, false));
            case "copy" -> other.copy(4, 100, 2);
            default -> {
                byte[] range = new byte[16];
                Io.putRange(MemorySegment.ofArray(range), 0, 5, 1);
                yield other.io.send(Io.deallocate(new Command(), 1, 1), range);
            }
        };
        other.write(6, 1, 9).result();
        other.read(1, 5, 1).result();
        assertThat(overlapping.isAnswered()).isFalse();
        resume();
        overlapping.result();
        assertThat(pair.codes()).isEqualTo(WON);
        assertThat(block(5)).isZero();
    }

    @Test
    void waitsForAWriteThatIsUnderWay() throws IOException {
        bench.serve(disk);
        FakeHost one = host().ready();
        FakeHost other = host().ready();
        disk.stalls = true;
        other.write(5, 1, 7);
        disk.stalls = false;
        Pair pair = swap(one, 5, 0, 1);
        other.write(9, 1, 1).result();
        assertThat(pair.compare().isAnswered()).isFalse();
        resume();
        assertThat(pair.codes()).isEqualTo(LOST);
        assertThat(block(5)).isEqualTo(7);
    }

    @Test
    void staysAtomicWhileItsNamespaceIsReplaced() throws IOException {
        bench.serve(disk);
        FakeHost one = host().ready();
        FakeHost other = host().ready();
        disk.stalls = true;
        Pair pair = swap(one, 5, 0, 1);
        disk.stalls = false;
        var changed = bench.engine.putSubsystem(TargetBench.subsystem(new NamespacePolicy(false, 0, 0), disk));
        bench.settle();
        Call write = other.write(5, 1, 2);
        assertThat(write.isAnswered()).isFalse();
        resume();
        bench.await(changed);
        assertThat(pair.codes()).isEqualTo(WON);
        assertThat(block(5)).isEqualTo(2);
    }

    @Test
    void countsExactlyAmongLargeWritesInAnyOrderOfCompletion() throws IOException {
        bench.lockedBytes = 4 << 20;
        bench.serve(disk);
        List<FakeHost> hosts = List.of(host().ready(), host().ready(), host().ready());
        Random random = new Random(2);
        disk.stalls = true;
        for (int round = 0; round < 100; round++) {
            List<Pair> pairs = new ArrayList<>();
            List<Call> writes = new ArrayList<>();
            for (int i = 0; i < 24; i++) {
                FakeHost host = hosts.get(random.nextInt(3));
                if (i % 2 == 0) {
                    pairs.add(swap(host, 5, round, round + 1));
                } else {
                    writes.add(host.write(6, 128, i));
                }
            }
            while (!disk.stalled.isEmpty()) {
                disk.stalled.remove(random.nextInt(disk.stalled.size())).run();
                bench.settle();
            }
            assertThat(writes).allMatch(call -> call.status() == 0);
            assertThat(pairs).extracting(Pair::codes).containsOnly(WON, LOST).containsOnlyOnce(WON);
        }
    }

    @Test
    void aBrokenPairWritesNothing() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        List<Call> calls = List.of(
                half(host, 2, Opcode.WRITE, 0, 1, 1),
                half(host, 1, Opcode.COMPARE, 0, 1, 0),
                host.read(1, 0, 1),
                half(host, 1, Opcode.COMPARE, 0, 1, 0),
                half(host, 1, Opcode.COMPARE, 0, 1, 0),
                half(host, 2, Opcode.WRITE, 1, 1, 1),
                half(host, 1, Opcode.COMPARE, 0, 2, 0),
                half(host, 2, Opcode.WRITE, 0, 2, 1),
                half(host, 1, Opcode.COMPARE, Disk.BLOCKS, 1, 0),
                half(host, 2, Opcode.WRITE, Disk.BLOCKS, 1, 1),
                half(host, 3, Opcode.WRITE, 0, 1, 1),
                half(host, 1, Opcode.COMPARE, 0, 1, 0));
        bench.elapse(FusedPairs.TIMEOUT);
        assertThat(calls)
                .extracting(call -> Status.code(call.status()))
                .containsExactly(0x0A, 0x0A, 0, 0x0A, 0x02, 0x02, 0x14, 0x09, 0x80, 0x80, 0x02, 0x0A);
        assertThat(disk.log).containsExactly("READ");
    }

    @Test
    void eachHalfReportsItsOwnStorageError() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        disk.stalls = true;
        Pair pair = swap(host, 5, 0, 1);
        disk.stalled.removeFirst().run();
        bench.settle();
        disk.errno = Errno.EIO;
        resume();
        assertThat(pair.codes()).containsExactly(0, Status.WRITE_FAULT);
        assertThat(swap(host, 5, 0, 1).codes()).containsExactly(Status.UNRECOVERED_READ_ERROR, Status.FAILED_FUSED);
        disk.errno = 0;
        assertThat(swap(host, 5, 0, 1).codes()).isEqualTo(WON);
    }

    @Test
    void aReadOnlyNamespaceRefusesIt() throws IOException {
        disk.readOnly = true;
        bench.serve(disk);
        Pair pair = swap(host().ready(), 5, 0, 1);
        assertThat(pair.compare().status()).isEqualTo(Status.FAILED_FUSED | DO_NOT_RETRY);
        assertThat(pair.write().status()).isEqualTo(Status.WRITE_PROTECTED | DO_NOT_RETRY);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aHostThatIsGoneWritesNothingAndFreesTheBlock(boolean silently) throws IOException {
        bench.serve(disk);
        FakeHost one = hostWithKeepAlive(1000);
        FakeHost other = host().ready();
        disk.stalls = true;
        swap(one, 5, 0, 1);
        swap(one, 5, 0, 1);
        one.write(5, 1, 1);
        half(one, 1, Opcode.COMPARE, 5, 1, 0);
        if (silently) {
            bench.pause(Duration.ofSeconds(2));
        } else {
            one.io.drop(false);
        }
        resume();
        assertThat(one.io.destroyed).isTrue();
        assertThat(swap(other, 5, 0, 2).codes()).isEqualTo(WON);
    }
}
