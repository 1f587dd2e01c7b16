package io.nvmf4j.target.internal.sizing;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.target.internal.sizing.Resource.Price;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How many queues one peer can use up, and how many are left for the others. */
class QueueBudgetTest {
    private static final InetAddress GREEDY = InetAddress.ofLiteral("192.0.2.1");
    private static final InetAddress OTHER = InetAddress.ofLiteral("192.0.2.2");
    private static final boolean ADMIN = true;
    private static final boolean IO = false;

    private final PeerUse transportPeers = new PeerUse();
    private final QueueBudget budget = budget(64, new Price(memory(1000), 1, 0));
    private long nowNanos;

    @Test
    void oneAddressCannotTakeEveryController() {
        while (budget.tryOpen(GREEDY, ADMIN)) {
            budget.grant(GREEDY, "greedy", 127);
        }

        assertThat(budget.shortage(GREEDY)).contains("56 queues that one address may have");
        assertThat(budget.tryOpen(OTHER, ADMIN)).isTrue();
        assertThat(budget.grant(OTHER, "other", 127)).isPositive();
        budget.close(GREEDY, ADMIN);
        assertThat(budget.tryOpen(GREEDY, ADMIN)).isTrue();
    }

    @Test
    void connectionsThatJoinNoControllerLeaveRoomForAnotherAddress() {
        assertThat(IntStream.range(0, 100).filter(_ -> budget.tryOpen(GREEDY, IO)))
                .hasSize(60);

        assertThat(budget.tryOpen(GREEDY, ADMIN)).isFalse();
        assertThat(budget.tryOpen(OTHER, ADMIN)).isTrue();
        assertThat(budget.tryOpen(OTHER, IO)).isTrue();
    }

    @Test
    void transportsShareTheMemory() {
        Resource memory = memory(128);
        QueueBudget tcp =
                new QueueBudget(device(1000), List.of(new Price(memory, 2, 0)), 32, 0, new PeerUse(), () -> 0);
        QueueBudget rdma = budget(1000, new Price(memory, 1, 0));
        IntStream.range(0, 24).forEach(_ -> tcp.tryOpen(GREEDY, ADMIN));

        assertThat(fill(rdma, OTHER)).isEqualTo(16);
        assertThat(rdma.shortage(OTHER)).isEqualTo("all 32 queues are taken: add memory");
        assertThat(tcp.tryOpen(OTHER, ADMIN)).isFalse();
    }

    @Test
    void aPeerCannotTakeAllTheMemoryThroughTwoDevices() {
        Price price = new Price(memory(64), 1, 0);
        QueueBudget second = budget(1000, price);

        assertThat(fill(budget(1000, price), GREEDY) + fill(second, GREEDY)).isEqualTo(28);
        assertThat(second.tryOpen(OTHER, ADMIN)).isTrue();
    }

    @Test
    void queuesOnALargeDeviceDoNotCountAgainstASmallOne() {
        assertThat(fill(budget(200, new Price(memory(1000), 1, 0)), GREEDY)).isEqualTo(87);
        assertThat(fill(budget, GREEDY)).isEqualTo(28);
    }

    @Test
    void theFirstDeviceLeavesTheSecondRoomForItsPools() {
        Price price = new Price(new Resource("memlock", 1000, 2, "raise it"), 10, 400);
        QueueBudget first = budget(1000, price);
        QueueBudget second = budget(1000, price);
        QueueBudget unexpected = budget(1000, price);
        assertThat(first.tryOpen(GREEDY, ADMIN)).isTrue();

        assertThat(first.grant(GREEDY, "greedy", 127)).isEqualTo(4);
        assertThat(fill(second, OTHER)).isEqualTo(7);
        assertThat(unexpected.tryOpen(GREEDY, IO)).isFalse();
        assertThat(unexpected.shortage(GREEDY)).isEqualTo("there is no room for its queues: raise it");
    }

    @ParameterizedTest
    @CsvSource({"2304, 1, false", "3837, 8, false", "3837, 8, true", "16384, 80, false", "16384, 80, true"})
    void aThousandHostsGetInAndTheFirstGetWhatTheyAskFor(int queues, int fullGrants, boolean oneAddress) {
        QueueBudget large = budget(queues, new Price(memory(queues), 1, 0));
        List<Integer> granted = new ArrayList<>();
        for (int i = 0; i < 1000; i++) {
            InetAddress peer = oneAddress ? OTHER : InetAddress.ofLiteral("10.0." + i / 250 + "." + i % 250);
            assertThat(large.tryOpen(peer, ADMIN)).as("host %d", i).isTrue();
            large.addController("host " + i);
            granted.add(1 + large.grant(peer, "host " + i, 63));
            assertThat(IntStream.range(0, granted.getLast())).allMatch(_ -> large.tryOpen(peer, IO));
        }

        assertThat(granted.subList(0, fullGrants)).containsOnly(64);
        assertThat(granted).isSortedAccordingTo(Comparator.reverseOrder());
        assertThat(granted.stream().distinct()).hasSizeGreaterThan(10);
        assertThat(1000 + granted.stream().mapToInt(count -> count).sum()).isLessThanOrEqualTo(queues);
    }

    @Test
    void aDeviceThatRanOutGetsALowerBudgetForAWhile() {
        IntStream.range(0, 10).forEach(_ -> budget.tryOpen(GREEDY, IO));
        budget.onDeviceFull();

        assertThat(fill(budget, OTHER)).isEqualTo(4);
        assertThat(budget.shortage(OTHER)).startsWith("all 10 queues are taken: the device could create no more");
        nowNanos += Duration.ofSeconds(15).toNanos();
        assertThat(fill(budget, OTHER)).isEqualTo(6);
        nowNanos += Duration.ofDays(1).toNanos();
        assertThat(fill(budget, OTHER)).isEqualTo(18);
    }

    /** Opens admin queues until one is refused. */
    private static int fill(QueueBudget budget, InetAddress peer) {
        return (int) IntStream.range(0, 1000)
                .filter(_ -> budget.tryOpen(peer, ADMIN))
                .count();
    }

    private QueueBudget budget(int onDevice, Price memory) {
        return new QueueBudget(device(onDevice), List.of(memory), 32, 0, transportPeers, () -> nowNanos);
    }

    private static Price device(int queues) {
        return new Price(new Resource("the device", queues, "use another"), 1, 0);
    }

    private static Resource memory(int size) {
        return new Resource("memory", size, "add memory");
    }
}
