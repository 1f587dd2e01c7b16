package io.nvmf4j.initiator.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.chap.Message;
import io.nvmf4j.proto.chap.MessageCodec;
import io.nvmf4j.proto.fabrics.Fabrics;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.logging.Logger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A deadline measures the target alone, and a slow or stuck host is not taken for a silent target. */
class DeadlinesTest extends OnFakeMachine {
    private static final String KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";
    private static final Duration TIMEOUT = Duration.ofSeconds(1);
    private static final Duration SLOW = Duration.ofSeconds(8);

    private final Set<Object> challenged = new HashSet<>();

    @BeforeEach
    void authenticateEveryQueue() {
        options.connectTimeout(TIMEOUT).dhchapSecret(KEY);
        target.script = this::authenticate;
    }

    @Test
    void slowSetUpThreadsDoNotCount() {
        machine.holdSetUpWork();
        CompletableFuture<RemoteDevice> opening = opening();
        while (!opening.isDone()) {
            machine.run(SLOW);
            machine.releaseSetUpWork();
            machine.holdSetUpWork();
            machine.run(Duration.ZERO);
        }
        machine.releaseSetUpWork();
        device = opening.join();
        assertThat(challenged).hasSize(2);
    }

    @Test
    void slowTurnsDoNotCount() {
        beforeEachCommand(call -> {
            machine.stall(call.isAdmin(Opcode.KEEP_ALIVE) ? Duration.ZERO : SLOW);
            return false;
        });
        open();
        assertThat(machine.result(machine.host(true).describeAsync(FIRST, options.build()))
                        .namespaces())
                .hasSize(1);
    }

    @Test
    void aKeepAliveThatLeavesLateGetsItsFullTime() {
        open();
        List<FakeTarget.Call> held = new ArrayList<>();
        target.script = call -> {
            machine.stall(SLOW);
            return held.add(call);
        };
        machine.until(() -> !held.isEmpty());
        target.script = _ -> false;
        machine.run(Duration.ofSeconds(4));
        held.getFirst().run();
        machine.run(Duration.ofMinutes(1));
        assertThat(target.sessions).hasSize(1);
    }

    @Test
    void aPausedProcessReadsTheAnswerAndGoesOn() {
        List<FakeTarget.Call> held = new ArrayList<>();
        beforeEachCommand(call -> !Fabrics.isHandshake(call.command) && held.add(call));
        CompletableFuture<RemoteDevice> opening = opening();
        while (!opening.isDone()) {
            machine.run(Duration.ofMillis(10));
            machine.stall(SLOW);
            List.copyOf(held).forEach(FakeTarget.Call::run);
            held.clear();
        }
        target.script = _ -> false;
        device = opening.join();
    }

    @Test
    void aStalledIoThreadDoesNotCount() {
        beforeEachCommand(call -> {
            machine.pauseThread("nvmf4j-host-io-1", call.queue.settings.queueId() > 0);
            return false;
        });
        CompletableFuture<RemoteDevice> opening = opening();
        while (!opening.isDone()) {
            machine.run(SLOW);
            machine.pauseThread("nvmf4j-host-io-1", false);
        }
        target.script = _ -> false;
        device = opening.join();
    }

    @Test
    void aStuckHostSaysSoInBoundedTime() {
        Set<String> stages = new HashSet<>();
        for (int finished = 0; device == null; finished++) {
            machine.holdSetUpWork();
            CompletableFuture<RemoteDevice> opening = opening();
            for (int i = 0; i < finished; i++) {
                machine.run(Duration.ZERO);
                machine.releaseSetUpWork();
                machine.holdSetUpWork();
            }
            assertThat(timeOf(opening)).isLessThanOrEqualTo(Duration.ofSeconds(71));
            machine.releaseSetUpWork();
            if (opening.isCompletedExceptionally()) {
                ConnectFailedException failure = machine.failure(opening, ConnectFailedException.class);
                assertThat(causeOf(failure)).isEqualTo(FailureCause.HOST_STALLED);
                assertThat(failure).hasMessageContaining("this host, not the target, is stuck");
                stages.add(failure.stage());
                machine.until(machine.running::isEmpty);
            } else {
                device = opening.resultNow();
            }
        }
        assertThat(stages)
                .containsExactlyInAnyOrder(
                        "reading the secrets",
                        "resolving the address",
                        "registering memory",
                        "authenticating",
                        "connecting an I/O queue");
    }

    @Test
    void aHostThatIsStuckDuringAKeepAliveNamesThatTimeoutAndLogsItsReturn() {
        open();
        List<FakeTarget.Call> held = new ArrayList<>();
        beforeEachCommand(call -> held.isEmpty() && call.isAdmin(Opcode.KEEP_ALIVE) && held.add(call));
        List<String> lines = new ArrayList<>();
        Logger log = Logger.getLogger("io.nvmf4j.initiator");
        log.setFilter(line -> lines.add(line.getMessage()));
        try {
            machine.until(() -> !held.isEmpty());
            machine.stall(Duration.ofSeconds(70));
            machine.run(Duration.ofSeconds(10));
        } finally {
            log.setFilter(null);
        }
        assertThat(lines.getFirst()).contains("is stuck", "--keep-alive-tmo").doesNotContain("--connect-timeout");
        assertThat(lines.getLast()).endsWith(" is connected again, and is optimized");
    }

    @Test
    void aMissedKeepAliveIsBlamedNeitherOnTheKeyNorOnTheNetwork() {
        beforeEachCommand(call -> {
            if (challenged.isEmpty()) {
                return false;
            }
            machine.stall(SLOW);
            call.queue.abort();
            return true;
        });
        ConnectFailedException failure = machine.failure(opening(), ConnectFailedException.class);
        assertThat(causeOf(failure)).isEqualTo(FailureCause.HOST_STALLED);
        assertThat(failure).hasMessageContainingAll("too slow to send a Keep Alive within 5 s", "--keep-alive-tmo");
    }

    @Test
    void aTargetThatFallsSilentAndThenLeavesIsNotTheHostsFault() {
        options.connectTimeout(Duration.ofSeconds(10));
        beforeEachCommand(call -> Fabrics.isAuthentication(call.command));
        CompletableFuture<RemoteDevice> opening = opening();
        machine.run(SLOW);
        target.abort();
        assertThat(causeOf(machine.failure(opening, ConnectFailedException.class)))
                .isEqualTo(FailureCause.LARGE_PACKETS);
    }

    /** The I/O queue's wait outlasts the admin queue by more than a keep-alive timeout. */
    @ParameterizedTest(name = "after {0} s")
    @ValueSource(ints = {1, 4, 8})
    void aTargetThatDiesWhileAnIoQueueConnectsIsNotTheHostsFault(int secondsUntilTheAdminQueueEnds) {
        options.connectTimeout(Duration.ofSeconds(20));
        List<FakeTarget.Call> held = new ArrayList<>();
        beforeEachCommand(call -> (call.queue.settings.queueId() > 0 || !held.isEmpty()) && held.add(call));
        CompletableFuture<RemoteDevice> opening = opening();
        machine.run(Duration.ofSeconds(secondsUntilTheAdminQueueEnds));
        target.sessions.getLast().queues.getFirst().abort();
        assertThat(causeOf(machine.failure(opening, ConnectFailedException.class)))
                .isEqualTo(FailureCause.NO_ANSWER);
    }

    @Test
    void theFirstKeepAliveIsCountedFromConnect() {
        beforeEachCommand(call -> {
            if (Fabrics.isAuthentication(call.command) && call.queue.settings.queueId() == 0) {
                machine.stall(Duration.ofSeconds(1));
            }
            return false;
        });
        open();
        machine.run(Duration.ofMillis(1));
        assertThat(target.calls).anyMatch(call -> call.isAdmin(Opcode.KEEP_ALIVE));
    }

    @Test
    void aPathThatIsLostAfterAPauseSaysWhy() {
        open();
        machine.stall(SLOW);
        target.abort();
        machine.until(() -> state() == PathStatus.State.RECONNECTING);
        assertThat(device.paths().getFirst().detail()).contains("too slow to send a Keep Alive");
    }

    private static FailureCause causeOf(Throwable failure) {
        return Diagnosis.of(failure).orElseThrow().cause();
    }

    private void beforeEachCommand(Predicate<FakeTarget.Call> script) {
        target.script = script.or(this::authenticate);
    }

    private boolean authenticate(FakeTarget.Call call) {
        if (!Fabrics.isHandshake(call.command)) {
            return false;
        } else if (call.command.sendsData()) {
            int result = Fabrics.isConnect(call.command) ? Fabrics.AUTHENTICATION_REQUIRED | 1 : 0;
            return call.answer(Status.SUCCESS, result, null);
        }
        int transaction = call.queue.settings.queueId() + 1;
        Message next = challenged.add(call.queue)
                ? new Message.Challenge(transaction, 1, 0, 1, new byte[32], new byte[0])
                : new Message.Success1(transaction, 32, new byte[0]);
        return call.answer(Status.SUCCESS, 0, MemorySegment.ofArray(MessageCodec.encode(next)));
    }
}
