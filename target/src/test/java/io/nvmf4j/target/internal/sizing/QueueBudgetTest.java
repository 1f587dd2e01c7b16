package io.nvmf4j.target.internal.sizing;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.target.internal.sizing.QueueBudget.Bound;
import java.net.InetAddress;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** How many queues one peer can use up. */
class QueueBudgetTest {
    private static final InetAddress GREEDY = InetAddress.ofLiteral("192.0.2.1");
    private static final InetAddress OTHER = InetAddress.ofLiteral("192.0.2.2");
    private static final boolean ADMIN = true;
    private static final boolean IO = false;

    private final QueueBudget budget = budget(64, 1000);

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
        QueueBudget tcp = budget(1000, 64);
        QueueBudget rdma = budget(1000, 128);
        List.of(tcp, rdma).forEach(each -> each.shareMemoryWith(List.of(tcp, rdma)));
        IntStream.range(0, 24).forEach(_ -> tcp.tryOpen(GREEDY, ADMIN));

        assertThat(IntStream.range(0, 100).filter(_ -> rdma.tryOpen(OTHER, ADMIN)))
                .hasSize(16);
        assertThat(rdma.shortage(OTHER)).isEqualTo("all 32 queues are taken: add memory");
        assertThat(tcp.tryOpen(OTHER, ADMIN)).isFalse();
    }

    private static QueueBudget budget(int maxQueues, int fitMemory) {
        return new QueueBudget(new Bound(maxQueues, "raise the limit"), new Bound(fitMemory, "add memory"), 32);
    }
}
