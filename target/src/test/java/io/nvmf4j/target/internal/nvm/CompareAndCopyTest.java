package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.target.testing.FakeHost.filled;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.nvm.Copy;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class CompareAndCopyTest extends OnBench {
    private FakeHost host;

    private byte[] stored(int firstBlock, int count) {
        return Arrays.copyOfRange(disk.bytes, firstBlock * Disk.BLOCK, (firstBlock + count) * Disk.BLOCK);
    }

    @BeforeEach
    void serve() throws IOException {
        new Random(1).nextBytes(disk.bytes);
        bench.serve(disk);
        host = host().ready();
    }

    @Test
    void compareLooksAtEveryByteOfTheLargestTransfer() {
        assertThat(host.compare(3, stored(3, 2048)).status()).isZero();
        for (int at :
                new int[] {0, MultiStepCommandPool.SCRATCH_BYTES - 1, MultiStepCommandPool.SCRATCH_BYTES, (1 << 20) - 1
                }) {
            byte[] other = stored(3, 2048);
            other[at] ^= 1;
            assertThat(host.compare(3, other).status()).isEqualTo(Status.COMPARE_FAILURE | DO_NOT_RETRY);
        }
        assertThat(disk.log).containsOnly("READ");
    }

    @Test
    void commandsBeyondTheScratchBuffersWaitForOne() {
        disk.stalls = true;
        List<Call> calls = IntStream.range(0, 30)
                .mapToObj(i -> i % 2 == 0 ? host.compare(i, stored(i, 1)) : host.copy(100 + i, i, 1))
                .toList();
        assertThat(disk.stalled).hasSize(16);
        disk.resume();
        bench.settle();
        assertThat(calls).allMatch(call -> call.status() == 0);
        assertThat(stored(129, 1)).isEqualTo(stored(29, 1));
    }

    @Test
    void copyJoinsItsRangesAtTheDestination() {
        byte[] expected = disk.bytes.clone();
        System.arraycopy(expected, 7000 * Disk.BLOCK, expected, 1000 * Disk.BLOCK, 600 * Disk.BLOCK);
        System.arraycopy(expected, 999 * Disk.BLOCK, expected, 1600 * Disk.BLOCK, Disk.BLOCK);
        System.arraycopy(expected, 1604 * Disk.BLOCK, expected, 1601 * Disk.BLOCK, 3 * Disk.BLOCK);
        host.copy(1000, 7000, 600, 999, 1, 1604, 3).result();
        assertThat(Arrays.mismatch(disk.bytes, expected)).isEqualTo(-1);
    }

    @Test
    void aWrongCopyChangesNothing() {
        long[] tooMany = new long[2 * 129];
        Arrays.fill(tooMany, 1);
        assertThat(List.of(
                        host.copy(100, 0, 1, Disk.BLOCKS, 1),
                        host.copy(100, -1, 2),
                        host.copy(Disk.BLOCKS - 1, 0, 1, 5, 1),
                        host.copy(100, 0, 4, 104, 1),
                        host.copy(100, 0, 40_000),
                        host.copy(1000, tooMany),
                        host.io.send(Copy.command(new Command(), 1, 9, 2, false), new byte[32]),
                        host.io.send(Copy.command(new Command(), 1, 9, 1, false).dwords12And13(0x100), new byte[40])))
                .extracting(call -> call.status() ^ DO_NOT_RETRY)
                .containsExactly(0x80, 0x80, 0x80, 0x187, 0x183, 0x183, 0x0F, 0x02);
        assertThat(disk.log).isEmpty();
    }

    @Test
    void aDurableCopyWritesDurably() {
        host.io.send(Copy.command(new Command(), 1, 9, 1, true), new byte[32]).result();
        assertThat(disk.log).containsExactly("READ", "WRITE durably");
    }

    @Test
    void aFailedReadIsNoMismatchAndCopiesNothing() {
        disk.errno = Errno.EIO;
        assertThat(List.of(host.compare(0, filled(1, 1)), host.copy(9, 0, 1)))
                .allMatch(call -> call.status() == (Status.UNRECOVERED_READ_ERROR | DO_NOT_RETRY));
    }

    @Test
    void aCopyStopsWithItsConnectionAndCannotLandOnNewerData() {
        FakeHost other = host().ready();
        disk.stalls = true;
        host.copy(1000, 0, 1000);
        disk.stalled.removeFirst().run();
        bench.settle();
        host.io.drop(false);
        disk.stalls = false;
        Call newer = other.write(1000, 1000, 5);
        assertThat(newer.isAnswered()).isFalse();
        disk.resume();
        bench.settle();
        newer.result();
        assertThat(disk.log).containsExactly("READ", "WRITE", "WRITE");
        assertThat(stored(1000, 1000)).isEqualTo(filled(1000, 5));
    }
}
