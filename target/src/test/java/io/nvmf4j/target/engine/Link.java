package io.nvmf4j.target.engine;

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

/** One connection to the target on a {@link Bench}, on which a test sends whatever it likes. */
final class Link implements TargetQueue {
    /** A command that was sent, and its answer once there is one. */
    static final class Call {
        byte[] data;
        Completion completion;

        boolean isAnswered() {
            return completion != null;
        }

        int status() {
            assertThat(completion).as("the answer").isNotNull();
            return completion.status();
        }

        long result() {
            assertThat(Status.describe(status())).startsWith("Success");
            return completion.result();
        }

        MemorySegment page() {
            result();
            return MemorySegment.ofArray(data);
        }
    }

    private final Bench bench;
    private final Acceptor.Admitted admitted;
    private final Call[] calls;
    private int lastId = 0xF000;

    private final Queue<Runnable> unfinished = new ArrayDeque<>();

    /** While set, transfers end only with {@link #finishTransfers}. */
    boolean silent;

    /** While set, a fetch or a response throws. */
    boolean throwing;

    boolean disconnected;
    boolean destroyed;

    private Link(Bench bench, Acceptor.Admitted admitted) {
        this.bench = bench;
        this.admitted = admitted;
        this.calls = new Call[admitted.entries()];
    }

    /** Null if the target turns the connection down. */
    static Link open(Bench bench, int port, int queueId, int entries) {
        return open(bench, "127.0.0.1", port, queueId, entries);
    }

    static Link open(Bench bench, String peer, int port, int queueId, int entries) {
        InetSocketAddress address = new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), port);
        InetSocketAddress remote = new InetSocketAddress(InetAddress.ofLiteral(peer), port);
        if (!(bench.acceptors.get(port).admit(new Acceptor.Request(address, remote, queueId, entries))
                instanceof Acceptor.Admitted admitted)) {
            return null;
        }
        Link link = new Link(bench, admitted);
        admitted.owner().execute(() -> admitted.handler().onOpened(link));
        bench.settle();
        return link;
    }

    Call send(Command command) {
        return send(command, new byte[0]);
    }

    /** The data is what the host sends, or the room that it offers. */
    Call send(Command command, byte[] data) {
        Call call = post(command, data);
        bench.settle();
        return call;
    }

    Call post(Command command, byte[] data) {
        int index = Arrays.asList(calls).indexOf(null);
        Slot slot = new Slot(index);
        slot.command.copyFrom(command.id(++lastId));
        slot.describedBytes = data.length;
        calls[index] = new Call();
        calls[index].data = data;
        report(() -> admitted.handler().onCommand(slot));
        return calls[index];
    }

    void drop(boolean broken) {
        report(() -> {
            disconnect();
            admitted.handler()
                    .onDisconnected("the test cut the link", broken ? DisconnectKind.ERROR : DisconnectKind.LINK_LOST);
        });
        bench.settle();
    }

    /** Loses the connection, and leaves it to the test which reactors run. */
    void dropUnsettled() {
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
    void finishTransfers(int most) {
        for (int i = 0; i < most && !disconnected && !unfinished.isEmpty(); i++) {
            unfinished.remove().run();
        }
    }

    boolean isTransferring() {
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
