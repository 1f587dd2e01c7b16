package io.nvmf4j.target.internal.nvm;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RateLimitTest extends OnBench {
    private final Disk free = new Disk("free");

    private SubsystemSpec limited(long iops, long bytesPerSecond) {
        return TargetBench.subsystem(new NamespacePolicy(true, iops, bytesPerSecond), disk, free);
    }

    /** Keeps four commands of each host outstanding for a second, and returns how many each completed. */
    private int[] runForASecond(Function<FakeHost, Call> command, FakeHost... hosts) {
        int[] done = new int[hosts.length];
        Call[][] calls = new Call[hosts.length][4];
        for (int millis = 0; millis < 1000; millis++) {
            for (int h = 0; h < hosts.length; h++) {
                for (int i = 0; i < 4; i++) {
                    if (calls[h][i] == null || calls[h][i].isAnswered()) {
                        done[h] += calls[h][i] != null && calls[h][i].status() == 0 ? 1 : 0;
                        calls[h][i] = command.apply(hosts[h]);
                    }
                }
            }
            bench.elapse(Duration.ofMillis(1));
        }
        return done;
    }

    private static List<Call> writes(FakeHost host, int count) {
        return IntStream.range(0, count).mapToObj(i -> host.write(0, 16, i)).toList();
    }

    @Test
    void reactorsShareOneLimitEvenly() throws IOException {
        bench.serve(limited(500, 0));
        int[] done = runForASecond(host -> host.read(1, 0, 1), host().ready(), host().ready());
        assertThat(done[0]).isBetween(248, 252);
        assertThat(done[1]).isBetween(248, 252);
    }

    @Test
    void theTighterOfTwoLimitsCounts() throws IOException {
        bench.serve(limited(500, 100 * 4096));
        assertThat(runForASecond(host -> host.write(0, 8, 1), host().ready())[0])
                .isBetween(99, 101);
    }

    @Test
    void copiesAndFusedPairsCount() throws IOException {
        bench.serve(limited(200, 100 * 4096));
        FakeHost host = host().ready();
        assertThat(runForASecond(one -> one.copy(100, 0, 8), host)[0]).isBetween(98, 103);
        bench.elapse(Duration.ofMillis(30));
        assertThat(runForASecond(one -> FusedTest.swap(one, 0, 0, 0).write(), host)[0])
                .as("200, and the 20 that the copies left unused")
                .isBetween(214, 222);
    }

    @Test
    void anIdleNamespaceAllowsABurstOfATenthOfASecond() throws IOException {
        bench.serve(limited(100, 0));
        FakeHost host = host().ready();
        bench.elapse(Duration.ofSeconds(20));
        assertThat(writes(host, 30)).filteredOn(Call::isAnswered).hasSize(11);
    }

    @Test
    void waitingCommandsHoldNoBuffersAndStopNothingElse() throws IOException {
        bench.serve(limited(1, 0));
        FakeHost host = host().ready();
        assertThat(writes(host, 20)).filteredOn(Call::isAnswered).hasSize(1);
        assertThat(bench.heldPages()).isZero();
        host.read(2, 0, 1).result();
        host.flush().result();
    }

    @Test
    void aHostThatLeavesDelaysOthersByOneCommandAtMost() throws IOException {
        bench.serve(limited(1, 0));
        FakeHost leaving = host().ready();
        writes(leaving, 20);
        leaving.io.drop(false);
        Call later = host().ready().write(0, 1, 99);
        bench.elapse(Duration.ofSeconds(2));
        later.result();
        assertThat(disk.log).hasSize(2);
    }

    @Test
    void aChangeAppliesToWaitingCommandsAndRaisesNoEvent() throws IOException {
        bench.serve(disk, free);
        FakeHost host = host().ready();
        host.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.NAMESPACES_CHANGED.bit());
        Call event = host.askForEvent();
        bench.put(limited(1, 0));
        List<Call> calls = new ArrayList<>(writes(host, 20));
        bench.put(limited(1, 0));
        assertThat(calls).filteredOn(Call::isAnswered).hasSize(1);
        bench.put(limited(100, 0));
        bench.elapse(Duration.ofMillis(50));
        assertThat(calls).filteredOn(Call::isAnswered).hasSize(7);
        bench.put(limited(0, 0));
        assertThat(calls).allMatch(call -> call.status() == 0);
        assertThat(disk.bytes[0]).isEqualTo((byte) 19);
        assertThat(event.isAnswered()).isFalse();
    }
}
