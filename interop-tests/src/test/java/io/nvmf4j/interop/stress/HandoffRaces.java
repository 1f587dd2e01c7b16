package io.nvmf4j.interop.stress;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import io.nvmf4j.core.reactor.Handoff;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.II_Result;

/** Races on a {@link Handoff}. A result has a digit for each item, in the order in which they came out. */
public final class HandoffRaces {
    private static final class Item extends Handoff.Node {
        /** Not volatile, so that only the hand-off publishes it. */
        int digit;
    }

    private HandoffRaces() {}

    private static void offer(Handoff<Item> handoff, Item item, int digit) {
        item.digit = digit;
        handoff.offer(item);
    }

    /** The loop is bounded, since a corrupted list may have a cycle. */
    private static int drain(Handoff<Item> handoff) {
        int digits = 0;
        for (Item item; digits < 10_000 && (item = handoff.poll()) != null; ) {
            digits = 10 * digits + (item.digit == 0 ? 9 : item.digit);
        }
        return digits;
    }

    @JCStressTest
    @Outcome(
            id = {"0, 123", "0, 132", "0, 312", "3, 12", "13, 2", "31, 2", "123, 0", "132, 0", "312, 0"},
            expect = ACCEPTABLE,
            desc = "Each item once, and each producer's in order.")
    @Outcome(expect = FORBIDDEN, desc = "An item is lost, repeated, out of order or not published.")
    @State
    public static class TwoProducers {
        private final Handoff<Item> handoff = new Handoff<>();
        private final Item first = new Item();
        private final Item second = new Item();
        private final Item third = new Item();

        @Actor
        public void producer() {
            offer(handoff, first, 1);
            offer(handoff, second, 2);
        }

        @Actor
        public void producerAndConsumer(II_Result result) {
            offer(handoff, third, 3);
            result.r1 = drain(handoff);
        }

        @Arbiter
        public void rest(II_Result result) {
            result.r2 = drain(handoff);
        }
    }

    /** A backend's request goes to a worker and back. Both hand-offs use the same link field of the node. */
    @JCStressTest
    @Outcome(
            id = {"12, 3", "1, 23", "123, 0"},
            expect = ACCEPTABLE,
            desc = "Each item is in one hand-off, in order.")
    @Outcome(expect = FORBIDDEN, desc = "An item is lost, repeated or out of order.")
    @State
    public static class PassedOn {
        private final Handoff<Item> there = new Handoff<>();
        private final Handoff<Item> back = new Handoff<>();
        private final Item second = new Item();
        private final Item third = new Item();
        private int returned;

        public PassedOn() {
            offer(there, new Item(), 1);
        }

        @Actor
        public void reactor() {
            offer(there, second, 2);
            offer(there, third, 3);
            Item item = back.poll();
            returned = item == null ? 0 : item.digit;
        }

        @Actor
        public void worker() {
            Item item;
            for (int i = 0; i < 4 && (item = there.poll()) != null; i++) {
                back.offer(item);
            }
        }

        @Arbiter
        public void rest(II_Result result) {
            int later = drain(back);
            result.r1 = later == 0 ? returned : Integer.parseInt(returned + "" + later);
            result.r2 = drain(there);
        }
    }
}
