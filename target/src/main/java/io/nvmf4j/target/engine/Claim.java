package io.nvmf4j.target.engine;

import io.nvmf4j.core.reactor.Handoff;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The sole right to write one block. It travels to the {@link Gate} of each lane in turn and then home, once to take the
 * block and once to give it back. All claims take the same way, so they cannot deadlock. The reactor that it has reached
 * owns it.
 */
final class Claim extends Handoff.Node {
    /** Brings claims to one reactor, which polls for them only once the first has come. Thread-safe. */
    static final class Inbox implements Poller {
        private final Reactor reactor;
        private final Handoff<Claim> arrivals = new Handoff<>();
        private final AtomicBoolean polled = new AtomicBoolean();
        private @Nullable Claim current;

        Inbox(Reactor reactor) {
            this.reactor = reactor;
        }

        private void send(Claim claim) {
            arrivals.offer(claim);
            if (!polled.get() && polled.compareAndSet(false, true)) {
                reactor.execute(() -> reactor.add(Stage.INTAKE, this));
            }
            reactor.wake();
        }

        @Override
        public int poll() {
            int count = 0;
            for (Claim claim; (claim = arrivals.poll()) != null; count++) {
                current = claim;
                claim.arrive();
                current = null;
            }
            return count;
        }

        @Override
        public void fail(RuntimeException cause) {
            Claim claim = current;
            current = null;
            if (claim != null) {
                claim.onArrivalFailed(cause);
            }
        }
    }

    final Gate.Barrier barrier = new Gate.Barrier(this::moveOn);
    long offsetBytes;
    long lengthBytes;

    /** Its place in the line of the gate that it has reached. */
    long ticket;

    private final List<Gate> gates;
    private final Lane home;
    private final Runnable onTaken;
    private final Consumer<RuntimeException> onFailed;
    private final Runnable onGivenBack;
    private @Nullable RuntimeException failure;
    private boolean taking;
    private int stop;

    /** The actions run on the home lane. A claim that has failed must still be given back. */
    Claim(List<Gate> gates, Lane home, Runnable onTaken, Consumer<RuntimeException> onFailed, Runnable onGivenBack) {
        this.gates = gates;
        this.home = home;
        this.onTaken = onTaken;
        this.onFailed = onFailed;
        this.onGivenBack = onGivenBack;
    }

    void take(long offsetBytes, long lengthBytes) {
        this.offsetBytes = offsetBytes;
        this.lengthBytes = lengthBytes;
        setOut(true);
    }

    void giveBack() {
        setOut(false);
    }

    boolean overlaps(long otherOffsetBytes, long otherLengthBytes) {
        return otherOffsetBytes < offsetBytes + lengthBytes && offsetBytes - otherOffsetBytes < otherLengthBytes;
    }

    private void setOut(boolean toTake) {
        taking = toTake;
        failure = null;
        stop = -1;
        moveOn();
    }

    private void moveOn() {
        stop++;
        (stop < gates.size() ? gates.get(stop).lane : home).claims.send(this);
    }

    /** It travels on all the same, or its job would wait for ever. */
    private void onArrivalFailed(RuntimeException cause) {
        if (stop < gates.size()) {
            gates.get(stop).withdraw(this);
            failure = cause;
            moveOn();
        } else if (taking) {
            onFailed.accept(cause);
        }
    }

    private void arrive() {
        if (stop == gates.size() && taking && failure != null) {
            onFailed.accept(failure);
        } else if (stop == gates.size()) {
            (taking ? onTaken : onGivenBack).run();
        } else if (taking) {
            gates.get(stop).claim(this);
        } else {
            gates.get(stop).release(this);
            moveOn();
        }
    }
}
