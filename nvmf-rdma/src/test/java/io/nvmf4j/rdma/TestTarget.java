package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** A target that checks what is written against the command's pattern, and answers reads with it. */
final class TestTarget implements TargetQueue.Handler {
    TargetQueue queue;
    String openFailure;
    String reason;
    boolean broken;
    DisconnectKind kind;
    boolean drained;
    CompletableFuture<Void> destroyed;
    int commands;
    int inCapsule;
    int fetched;

    /** Pool buffers that the transport has. */
    int lent;

    /** Runs after each response is handed over. */
    Runnable afterResponse = () -> {};

    /** Any other status fails each command at once. */
    int status = Status.SUCCESS;

    /** While set, writes wait in {@link #parked} once they have their data, as on a hung disk. */
    boolean parking;

    final List<Slot> parked = new ArrayList<>();
    boolean destroysWhenDrained = true;

    private final Region pool;
    private final long poolOffset;

    TestTarget(Region pool, long poolOffset) {
        this.pool = pool;
        this.poolOffset = poolOffset;
    }

    @Override
    public void onOpened(TargetQueue opened) {
        queue = opened;
    }

    @Override
    public void onOpenFailed(String why) {
        assertThat(queue).isNull();
        openFailure = why;
    }

    @Override
    public void onCommand(Slot slot) {
        assertThat(reason).isNull();
        commands++;
        slot.completion.set(slot.command.dword10(), 0, 1, slot.command.id(), slot.transportStatus | status);
        if (status != Status.SUCCESS) {
            respond(slot, false);
        } else if (slot.transportStatus != Status.SUCCESS || slot.describedBytes == 0) {
            assertThat(slot.data.isEmpty()).isTrue();
            respond(slot, false);
        } else if (!slot.data.isEmpty()) {
            inCapsule++;
            assertThat(slot.data.address() % Region.PAGE_BYTES).isZero();
            write(slot);
        } else {
            lent++;
            slot.data.set(pool, poolOffset + (long) slot.index * Rig.BUFFER_BYTES, slot.describedBytes);
            if (slot.command.sendsData()) {
                queue.fetch(slot);
            } else {
                slot.data.slice().copyFrom(Rig.pattern(slot.command.dword10(), slot.describedBytes));
                respond(slot, true);
            }
        }
    }

    @Override
    public void onFetched(Slot slot) {
        assertThat(reason).isNull();
        lent--;
        fetched++;
        write(slot);
    }

    @Override
    public void onSent(Slot slot) {
        assertThat(reason).isNull();
        lent--;
        slot.data.slice().fill((byte) 0xDD);
    }

    @Override
    public void onDisconnected(String why, DisconnectKind kind) {
        assertThat(reason).isNull();
        assertThat(why).doesNotContain("internal error");
        reason = why;
        this.kind = kind;
        broken = kind == DisconnectKind.ERROR;
    }

    @Override
    public void onDrained() {
        assertThat(drained).isFalse();
        drained = true;
        if (destroysWhenDrained) {
            destroyed = queue.destroy();
        }
    }

    /** Checks the data of the parked writes, and answers them. */
    void answerParked() {
        parking = false;
        parked.forEach(this::write);
        parked.clear();
    }

    private void write(Slot slot) {
        if (parking) {
            parked.add(slot);
        } else {
            Rig.checkPattern(slot);
            respond(slot, false);
        }
    }

    private void respond(Slot slot, boolean withData) {
        queue.respond(slot, withData);
        afterResponse.run();
    }
}
