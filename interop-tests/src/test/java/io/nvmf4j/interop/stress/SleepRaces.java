package io.nvmf4j.interop.stress;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import io.nvmf4j.core.reactor.Handoff;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import java.util.concurrent.atomic.AtomicBoolean;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** Races between a {@link Reactor} that goes to sleep and a thread that brings it work. */
public final class SleepRaces {
    /** A reactor whose selector never waits, but keeps a wake-up until the next wait takes it, as an eventfd does. */
    private static final class Sleeper implements Selector {
        final Reactor reactor = new Reactor("sleeper", () -> 0, this);
        boolean done;

        private final AtomicBoolean signalled = new AtomicBoolean();
        private boolean asleep;

        /** The first sleep times out, and may consume a wake-up. The second has no timeout. */
        void sleepTwice() {
            reactor.sleep(1);
            asleep = reactor.prepareSleep(Long.MAX_VALUE) > 0;
        }

        String outcome() {
            return done ? "done" : !asleep ? "awake" : signalled.get() ? "woken" : "lost";
        }

        @Override
        public void wake() {
            signalled.set(true);
        }

        @Override
        public int await(long timeoutNanos) {
            return signalled.getAndSet(false) ? 1 : 0;
        }

        @Override
        public Watch watch(int fd, Ready handler) {
            throw new UnsupportedOperationException("nothing is watched");
        }

        @Override
        public void dispatch() {}

        @Override
        public int fd() {
            return -1;
        }

        @Override
        public void close() {}
    }

    private SleepRaces() {}

    @JCStressTest
    @Outcome(
            id = {"done", "awake", "woken"},
            expect = ACCEPTABLE,
            desc = "The item is taken, or will be.")
    @Outcome(expect = FORBIDDEN, desc = "The reactor sleeps on an item.")
    @State
    public static class HandedItem {
        private final Sleeper sleeper = new Sleeper();
        private final Handoff<Handoff.Node> intake = new Handoff<>();
        private final Handoff.Node item = new Handoff.Node();

        public HandedItem() {
            sleeper.reactor.add(Poller.Stage.INTAKE, new Poller() {
                @Override
                public int poll() {
                    boolean found = intake.poll() != null;
                    sleeper.done |= found;
                    return found ? 1 : 0;
                }

                @Override
                public void fail(RuntimeException cause) {
                    throw cause;
                }
            });
        }

        @Actor
        public void owner() {
            sleeper.sleepTwice();
        }

        @Actor
        public void producer() {
            intake.offer(item);
            sleeper.reactor.wake();
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = sleeper.outcome();
        }
    }

    @JCStressTest
    @Outcome(
            id = {"done", "awake", "woken"},
            expect = ACCEPTABLE,
            desc = "The task has run, or will.")
    @Outcome(expect = FORBIDDEN, desc = "The reactor sleeps on a task.")
    @State
    public static class MailedTask {
        private final Sleeper sleeper = new Sleeper();

        @Actor
        public void owner() {
            sleeper.sleepTwice();
        }

        @Actor
        public void sender() {
            sleeper.reactor.execute(() -> sleeper.done = true);
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = sleeper.outcome();
        }
    }
}
