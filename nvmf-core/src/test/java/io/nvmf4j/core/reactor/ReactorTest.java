package io.nvmf4j.core.reactor;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.reactor.ReactorLoad.Activity;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ReactorTest {
    private final List<String> seen = new ArrayList<>();
    private final Reactor reactor;
    private long nowNanos;

    ReactorTest() throws IOException {
        reactor = new Reactor("test", () -> nowNanos, new EpollSelector());
    }

    @AfterEach
    void close() {
        reactor.close();
    }

    private Poller recording(String name) {
        return new Poller() {
            @Override
            public int poll() {
                seen.add("poll " + name);
                return 0;
            }

            @Override
            public void flush() {
                seen.add("flush " + name);
            }

            @Override
            public void fail(RuntimeException cause) {
                seen.add("fail " + name);
            }
        };
    }

    @Test
    void aTurnPollsForwardsAndFlushesBackwards() {
        reactor.add(Poller.Stage.BACKEND, recording("disk"));
        reactor.add(Poller.Stage.NETWORK, recording("net"));
        reactor.execute(() -> seen.add("mail"));
        assertThat(reactor.turn()).isEqualTo(1);
        assertThat(seen).containsExactly("mail", "poll net", "poll disk", "flush disk", "flush net");
    }

    @Test
    void aChangeOfPollersTakesEffectWithTheNextPass() {
        Poller leaving = recording("leaving");
        reactor.add(Poller.Stage.BACKEND, recording("first"));
        reactor.add(Poller.Stage.BACKEND, leaving);
        reactor.after(Duration.ofNanos(1), () -> {
            reactor.remove(leaving);
            reactor.add(Poller.Stage.BACKEND, recording("last"));
            reactor.add(Poller.Stage.NETWORK, recording("net"));
        });
        nowNanos = 1;
        reactor.turn();
        assertThat(seen).containsExactly("poll first", "poll leaving", "flush last", "flush first", "flush net");
    }

    @Test
    void addingOrRemovingAPollerDoesNotCopyTheOthers() {
        List<Poller> pollers =
                IntStream.range(0, 10_000).mapToObj(i -> recording("disk " + i)).toList();
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long beforeBytes = threads.getCurrentThreadAllocatedBytes();

        pollers.forEach(poller -> reactor.add(Poller.Stage.BACKEND, poller));
        pollers.stream().skip(1).forEach(reactor::remove);

        assertThat(threads.getCurrentThreadAllocatedBytes() - beforeBytes).isLessThan(1000L * pollers.size());
        reactor.turn();
        assertThat(seen).containsExactly("poll disk 0", "flush disk 0");
    }

    @Test
    void theLoadIsKnownWhileTheReactorSleepsAndCostsNoClockRead() throws IOException {
        List<List<Long>> whileAsleep = new ArrayList<>();
        AtomicInteger clockReads = new AtomicInteger();
        AtomicReference<Reactor> self = new AtomicReference<>();
        Clock clock = () -> {
            clockReads.incrementAndGet();
            return nowNanos;
        };
        Selector sleepsFor500 = (Selector) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {Selector.class}, (_, method, _) -> {
                    if (method.getName().equals("await")) {
                        nowNanos += 500;
                        whileAsleep.add(load(self.get()));
                    }
                    return 0;
                });
        nowNanos = -7;
        Reactor measured = new Reactor("measured", clock, sleepsFor500);
        self.set(measured);
        clockReads.set(0);

        for (int round = 0; round < 2; round++) {
            measured.execute(() -> nowNanos += 30);
            measured.turn();
            measured.turn();
            nowNanos += 4;
            measured.turn();
        }
        assertThat(clockReads).as("one for each turn").hasValue(6);
        measured.sleep(1000);
        nowNanos += 2;

        assertThat(whileAsleep).containsExactly(List.of(60L, 8L, 500L));
        assertThat(load(measured)).containsExactly(62L, 8L, 500L);
    }

    @Test
    void theLoadNeverFallsThoughATurnIsJudgedAtItsEnd() {
        List<List<Long>> during = new ArrayList<>();
        reactor.turn();
        reactor.execute(() -> {
            nowNanos += 10;
            during.add(load(reactor));
        });
        reactor.turn();
        assertThat(during).containsExactly(List.of(0L, 10L, 0L));
        assertThat(load(reactor)).containsExactly(10L, 10L, 0L);
        reactor.turn();
        nowNanos += 25;
        assertThat(load(reactor)).containsExactly(10L, 25L, 0L);
    }

    private static List<Long> load(Reactor reactor) {
        return Stream.of(Activity.values())
                .map(activity -> reactor.load().spent(activity).toNanos())
                .toList();
    }

    @Test
    void timersFireByDeadlineUnlessCancelledOrMoved() {
        reactor.after(Duration.ofNanos(20), () -> seen.add("second"));
        reactor.after(Duration.ofNanos(10), () -> seen.add("first"));
        reactor.after(Duration.ofNanos(10), () -> seen.add("cancelled")).cancel();
        reactor.after(Duration.ofNanos(10), () -> seen.add("moved")).start(21);
        nowNanos = 20;
        reactor.turn();
        assertThat(seen).containsExactly("first", "second");
        assertThat(reactor.nanosToNextTimer()).isEqualTo(1);
    }

    @Test
    void aBugThatRecursIsCountedAndHidesNoOther() {
        List<LogRecord> logged = new ArrayList<>();
        Logger log = Logger.getLogger(Reactor.class.getName());
        log.setFilter(line -> !logged.add(line));
        try {
            IntStream.range(0, 99).forEach(i -> reactor.execute(() -> Objects.checkIndex(i, 0)));
            reactor.execute(() -> Objects.checkIndex(0, 0));
            reactor.turn();
        } finally {
            log.setFilter(null);
        }
        assertThat(logged).allMatch(line -> line.getThrown() instanceof IndexOutOfBoundsException);
        assertThat(logged)
                .extracting(line -> line.getMessage().replaceFirst("^internal error on test .*report it", ""))
                .containsExactly("", " (10 times so far)", "");
    }

    @Test
    void aPollerThatThrowsIsToldAndTheOthersGoOn() {
        reactor.add(Poller.Stage.NETWORK, new Poller() {
            @Override
            public int poll() {
                throw new IllegalStateException("expected by this test");
            }

            @Override
            public void fail(RuntimeException cause) {
                seen.add(cause.getMessage());
            }
        });
        reactor.add(Poller.Stage.BACKEND, recording("disk"));
        reactor.turn();
        assertThat(seen).containsExactly("expected by this test", "poll disk", "flush disk");
    }

    @Test
    void outlivesAFullHeapAndAMissingClass() {
        reactor.execute(() -> {
            throw new NoClassDefFoundError("expected by this test");
        });
        reactor.add(Poller.Stage.NETWORK, new Poller() {
            @Override
            public int poll() {
                throw new OutOfMemoryError("expected by this test");
            }

            @Override
            public void fail(RuntimeException cause) {
                seen.add(cause.getCause().getClass().getSimpleName());
                throw new StackOverflowError("expected by this test");
            }
        });
        reactor.add(Poller.Stage.BACKEND, recording("disk"));

        reactor.turn();

        assertThat(seen).containsExactly("OutOfMemoryError", "poll disk", "flush disk");
    }

    private static final class Item extends Handoff.Node {
        final CompletableFuture<Boolean> taken = new CompletableFuture<>();
    }

    /** Each producer waits for its item, so one lost wake-up would hang it. */
    @Test
    void noHandoffIsLostWhileTheReactorSleeps() throws Exception {
        Reactor sleeper = new Reactor("sleeper", Clock.SYSTEM, new EpollSelector());
        Handoff<Item> handoff = new Handoff<>();
        sleeper.add(Poller.Stage.INTAKE, new Poller() {
            @Override
            public int poll() {
                Item item = handoff.poll();
                return item != null && item.taken.complete(true) ? 1 : 0;
            }

            @Override
            public void fail(RuntimeException cause) {
                throw cause;
            }
        });
        Thread thread = ReactorThread.start(sleeper, false);
        long taken = IntStream.range(0, 20_000)
                .parallel()
                .filter(_ -> {
                    Item item = new Item();
                    handoff.offer(item);
                    sleeper.wake();
                    return item.taken.join();
                })
                .count();
        sleeper.stop();
        thread.join();
        assertThat(taken).isEqualTo(20_000);
    }

    @Test
    void aHandoffKeepsOrder() {
        Handoff<Item> handoff = new Handoff<>();
        List<Item> items = List.of(new Item(), new Item(), new Item());
        handoff.offer(items.get(0));
        handoff.offer(items.get(1));
        assertThat(handoff.poll()).isSameAs(items.get(0));
        handoff.offer(items.get(2));
        assertThat(handoff.poll()).isSameAs(items.get(1));
        assertThat(handoff.poll()).isSameAs(items.get(2));
        assertThat(handoff.poll()).isNull();
    }
}
