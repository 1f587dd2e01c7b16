package io.nvmf4j.interop.host;

import static io.nvmf4j.initiator.ReservationType.EXCLUSIVE_ACCESS;
import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.initiator.ReservationReport;
import io.nvmf4j.initiator.ReservationReport.Registrant;
import io.nvmf4j.initiator.ReservationType;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The part of the contract that covers Compare, Copy and reservations, on every API, as one host sees them. */
public abstract class ClusterContract extends BlockDeviceContract {
    private static final long LAST = SIZE_BYTES - BLOCK;

    /** A block of each value, in order. */
    private IoBuffer blocks(int... values) throws IOException {
        IoBuffer buffer = device.allocate((long) values.length * BLOCK);
        for (int i = 0; i < values.length; i++) {
            buffer.segment().asSlice((long) i * BLOCK, BLOCK).fill((byte) values[i]);
        }
        return buffer;
    }

    @Test
    void comparesOnEveryApi() throws Exception {
        int length = device.geometry().maxTransferBytes() + BLOCK;
        byte[] data = Fixtures.random(length, 6);
        device.write(BLOCK, data);
        assertThat(device.geometry().supportsCompare()).isTrue();
        try (IoQueue queue = device.openQueue(1)) {
            for (boolean same : new boolean[] {true, false}) {
                data[length - 1] ^= (byte) (same ? 0 : 1);
                IoBuffer buffer = Fixtures.buffer(device, data);
                assertThat(device.compare(BLOCK, data)).isEqualTo(same);
                assertThat(device.compare(BLOCK, buffer.segment())).isEqualTo(same);
                assertThat(device.compareAsync(BLOCK, buffer, 0, length).get()).isEqualTo(same);
                queue.tryCompare(BLOCK, buffer, 0, length, 1);
                assertThat(Fixtures.drain(queue).get(1L)).matches(same ? IoStatus::isOk : IoStatus::isMismatch);
                buffer.close();
            }
        }
    }

    @Test
    void comparesAndWritesOnEveryApi() throws Exception {
        assertThat(device.geometry().maxCompareAndWriteBytes()).isEqualTo(BLOCK);
        try (IoBuffer buffer = blocks(1, 2, 3);
                IoQueue queue = device.openQueue(1)) {
            for (boolean wins : new boolean[] {true, false}) {
                assertThat(device.compareAndWrite(LAST, filled(BLOCK, 0), filled(BLOCK, 1)))
                        .isEqualTo(wins);
                assertThat(device.compareAndWriteAsync(LAST, buffer, 0, BLOCK).get())
                        .isEqualTo(wins);
                queue.tryCompareAndWrite(LAST, buffer, BLOCK, BLOCK, 1);
                assertThatIllegalStateException().isThrownBy(() -> device.readAsync(0, buffer, 2 * BLOCK, BLOCK));
                assertThat(Fixtures.drain(queue).get(1L)).matches(wins ? IoStatus::isOk : IoStatus::isMismatch);
                assertThat(Fixtures.read(device, LAST, BLOCK)).containsOnly(3);
            }
        }
    }

    @Test
    void letsOneOfManyCompareAndWritesWinThoughTheyOverfillTheQueue() throws Exception {
        try (IoBuffer buffer = blocks(0, 1)) {
            List<CompletableFuture<Boolean>> tries = IntStream.range(0, 200)
                    .mapToObj(_ -> device.compareAndWriteAsync(0, buffer, 0, BLOCK))
                    .toList();
            assertThat(tries.stream().map(CompletableFuture::join)).containsOnlyOnce(true);
        }
    }

    @Test
    void copiesOnEveryApi() throws Exception {
        int length = device.geometry().maxTransferBytes() + BLOCK;
        byte[] data = Fixtures.random(length, 7);
        device.write(0, data);
        assertThat(device.geometry().supportsCopy()).isTrue();
        device.copy(0, 3L * length, length);
        device.copyAsync(3L * length, 2L * length, length).get();
        try (IoQueue queue = device.openQueue(2)) {
            queue.tryCopy(2L * length, length, length, 1);
            queue.tryCopy(0, 0, 0, 2);
            assertThat(queue.tryCopy(BLOCK, LAST, BLOCK, 3)).isFalse();
            assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(1L, IoStatus.OK, 2L, IoStatus.OK));
        }
        assertThat(Arrays.mismatch(Fixtures.read(device, length, length), data)).isEqualTo(-1);
        assertThat(Fixtures.read(device, 4L * length, BLOCK)).containsOnly(0);
    }

    @Test
    void reservesOnEveryApi() throws Exception {
        assertThat(device.geometry().supportsReservations()).isTrue();
        assertThat(device.reservations().registrants()).isEmpty();
        device.reserve(ReservationCommand.register(7));
        device.reserveAsync(ReservationCommand.replaceKey(7, -1)).get();
        try (IoBuffer buffer = blocks(-1);
                IoQueue queue = device.openQueue(1)) {
            for (ReservationType type : ReservationType.values()) {
                queue.tryReserve(ReservationCommand.acquire(-1, type), 1);
                assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(1L, IoStatus.OK));
                queue.tryReportReservations(buffer, 0, BLOCK, 2);
                assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(2L, IoStatus.OK));
                ReservationReport report = ReservationReport.parse(buffer.segment());
                assertThat(report).isEqualTo(device.reservationsAsync().get());
                assertThat(report.type()).contains(type);
                assertThat(report.generation()).isEqualTo(2);
                assertThat(report.registrants())
                        .extracting(Registrant::key, Registrant::holdsReservation)
                        .containsExactly(tuple(-1L, true));
                device.reserve(ReservationCommand.release(-1, type));
            }
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> ReservationReport.parse(buffer.segment().asSlice(0, 100)))
                    .withMessageContaining("128 bytes");
            queue.tryReserve(ReservationCommand.clear(7), 3);
            assertThat(Fixtures.drain(queue).get(3L)).matches(IoStatus::isReservationConflict);
        }
        CommandFailedException wrongKey = failureOf(
                device.reserveAsync(ReservationCommand.acquire(7, EXCLUSIVE_ACCESS)), CommandFailedException.class);
        assertThat(wrongKey.isReservationConflict()).isTrue();
        assertThat(wrongKey.mayHaveWritten()).isFalse();
        device.reserve(ReservationCommand.unregister(-1));
        assertThat(device.reservations().registrants()).isEmpty();
    }

    @Test
    void refusesInvalidArgumentsAndAClosedDevice() throws IOException {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> device.compareAndWrite(0, new byte[2 * BLOCK], new byte[2 * BLOCK]))
                .withMessageContaining("cannot be split");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> device.compareAndWrite(0, new byte[BLOCK], new byte[0]))
                .withMessageContaining("one length");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> device.copy(BLOCK, 0, 2 * BLOCK))
                .withMessageContaining("overlap");
        assertThatIllegalArgumentException().isThrownBy(() -> device.copy(SIZE_BYTES, 0, BLOCK));
        assertThatIllegalArgumentException().isThrownBy(() -> ReservationCommand.register(0));
        IoBuffer half = blocks(0);
        assertThatThrownBy(() -> device.compareAndWriteAsync(0, half, 0, BLOCK))
                .isInstanceOf(IndexOutOfBoundsException.class);
        device.close();
        assertThatThrownBy(device::reservations).isInstanceOf(ClosedChannelException.class);
        failureOf(device.reservationsAsync(), ClosedChannelException.class);
        failureOf(device.copyAsync(0, BLOCK, BLOCK), ClosedChannelException.class);
    }
}
