package io.nvmf4j.target.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;

/** One connection to the target on a {@link TargetBench}, on which a test sends whatever it likes. */
public final class FakeQueue implements TargetQueue {
    /** A command that was sent, and its answer once there is one. */
    public static final class Call {
        public byte[] data;
        public Completion completion;

        public boolean isAnswered() {
            return completion != null;
        }

        public int status() {
            assertThat(completion).as("the answer").isNotNull();
            return completion.status();
        }

        public long result() {
            assertThat(Status.describe(status())).startsWith("Success");
            return completion.result();
        }

        public MemorySegment page() {
            result();
            return MemorySegment.ofArray(data);
        }
    }

    private final TargetBench bench;
    private final Acceptor.Admitted admitted;
    private final Call[] calls;
    private int lastId = 0xF000;

    private final Queue<Runnable> unfinished = new ArrayDeque<>();

    /** While set, transfers end only with {@link #finishTransfers}. */
    public boolean silent;

    /** While set, a fetch or a response throws. */
    public boolean throwing;

    public boolean disconnected;
    public boolean destroyed;

    private FakeQueue(TargetBench bench, Acceptor.Admitted admitted) {
        this.bench = bench;
        this.admitted = admitted;
        this.calls = new Call[admitted.entries()];
    }

    /** Null if the target turns the connection down. */
    public static FakeQueue open(TargetBench bench, int port, int queueId, int entries) {
        return open(bench, "127.0.0.1", port, queueId, entries);
    }

    public static FakeQueue open(TargetBench bench, String peer, int port, int queueId, int entries) {
        InetSocketAddress address = new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), port);
        InetSocketAddress remote = new InetSocketAddress(InetAddress.ofLiteral(peer), port);
        if (!(bench.acceptors.get(port).admit(new Acceptor.Request(address, remote, queueId, entries, bench.device))
                instanceof Acceptor.Admitted admitted)) {
            return null;
        }
        FakeQueue queue = new FakeQueue(bench, admitted);
        admitted.owner().execute(() -> admitted.handler().onOpened(queue));
        bench.settle();
        return queue;
    }

    public Call send(Command command) {
        return send(command, new byte[0]);
    }

    /** The data is what the host sends, or the room that it offers. */
    public Call send(Command command, byte[] data) {
        Call call = post(command, data);
        bench.settle();
        return call;
    }

    public Call post(Command command, byte[] data) {
        int index = Arrays.asList(calls).indexOf(null);
        Slot slot = new Slot(index);
        slot.command.copyFrom(command.id(++lastId));
        slot.describedBytes = data.length;
        calls[index] = new Call();
        calls[index].data = data;
        report(() -> admitted.handler().onCommand(slot));
        return calls[index];
    }

    public void drop(boolean broken) {
        report(() -> {
            disconnect();
            admitted.handler()
                    .onDisconnected("the test cut the link", broken ? DisconnectKind.ERROR : DisconnectKind.LINK_LOST);
        });
        bench.settle();
    }

    /** Loses the connection, and leaves it to the test which reactors run. */
    public void dropUnsettled() {
        report(() -> {
            disconnect();
            admitted.handler().onDisconnected("the test cut the link", DisconnectKind.LINK_LOST);
        });
    }

    private void report(Runnable event) {
        admitted.owner().execute(() -> {
            if (!disconnected) {
                event.run();
            }
        });
    }

    @Override
    public int slotCount() {
        return calls.length;
    }

    @Override
    public void fetch(Slot slot) {
        throwIfAsked();
        transfer(() -> {
            slot.data.slice().copyFrom(MemorySegment.ofArray(calls[slot.index].data));
            report(() -> admitted.handler().onFetched(slot));
        });
    }

    /** Ends up to this many of the transfers that wait, oldest first. */
    public void finishTransfers(int most) {
        for (int i = 0; i < most && !disconnected && !unfinished.isEmpty(); i++) {
            unfinished.remove().run();
        }
    }

    public int inCapsuleBytes() {
        return admitted.inCapsuleBytes();
    }

    public boolean isTransferring() {
        return !unfinished.isEmpty();
    }

    private void throwIfAsked() {
        if (throwing) {
            throw new IllegalStateException("expected by this test");
        }
    }

    private void transfer(Runnable move) {
        if (silent) {
            unfinished.add(move);
        } else {
            move.run();
        }
    }

    @Override
    public void respond(Slot slot, boolean withData) {
        if (disconnected) {
            return;
        }
        throwIfAsked();
        if (withData) {
            transfer(() -> complete(slot, true));
        } else {
            complete(slot, false);
        }
    }

    private void complete(Slot slot, boolean withData) {
        Call call = calls[slot.index];
        assertThat(slot.completion.commandId()).isEqualTo(slot.command.id());
        call.completion = slot.completion;
        if (withData) {
            call.data = slot.data.slice().toArray(Wire.U8);
            report(() -> {
                admitted.handler().onSent(slot);
                calls[slot.index] = null;
            });
        } else {
            calls[slot.index] = null;
        }
    }

    @Override
    public void disconnect() {
        if (!disconnected) {
            disconnected = true;
            admitted.owner().execute(admitted.handler()::onDrained);
        }
    }

    @Override
    public CompletableFuture<Void> destroy() {
        assertThat(destroyed).as("destroyed before").isFalse();
        destroyed = true;
        return Futures.done();
    }
}
