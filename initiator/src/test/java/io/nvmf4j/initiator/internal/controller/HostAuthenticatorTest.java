package io.nvmf4j.initiator.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.chap.Message;
import io.nvmf4j.proto.chap.Message.Challenge;
import io.nvmf4j.proto.chap.Message.Success1;
import io.nvmf4j.proto.chap.MessageCodec;
import io.nvmf4j.proto.fabrics.Fabrics;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Targets that authenticate wrongly, or not to the end. */
class HostAuthenticatorTest extends OnFakeMachine {
    private static final String KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";
    private static final byte[] NONE = new byte[0];

    @SuppressWarnings("ArrayRecordComponent")
    record Case(String complaint, Message... answers) {}

    static Stream<Case> wrongAnswers() {
        return Stream.of(
                new Case("did not prove", challenge(1), new Success1(1, 32, NONE)),
                new Case("did not prove", challenge(1), new Success1(1, 32, new byte[32])),
                new Case("out of turn", new Success1(1, 32, NONE)),
                new Case("out of turn", challenge(9)),
                new Case("a hash that was not offered", new Challenge(1, 2, 0, 1, new byte[32], NONE)),
                new Case("a group that was not offered", new Challenge(1, 1, 6, 1, new byte[32], NONE)),
                new Case("not in the group", new Challenge(1, 1, 1, 1, new byte[32], new byte[256])),
                new Case("no answer within", challenge(1)));
    }

    @ParameterizedTest
    @MethodSource("wrongAnswers")
    void refusesATargetThatProvesNothing(Case wrong) {
        options.dhchapSecret(KEY).dhchapControllerSecret(KEY);
        demandOn(0, wrong.answers());
        assertThat(machine.failure(opening(), ConnectFailedException.class))
                .hasMessageContainingAll("authenticating failed", wrong.complaint());
        assertThat(target.calls).noneMatch(call -> call.isAdmin(Opcode.IDENTIFY));
    }

    @Test
    void authenticatesWhicheverQueueTheTargetAsksFor() {
        options.dhchapSecret(KEY);
        demandOn(1, challenge(2), new Success1(2, 32, NONE));
        open();
        machine.result(write(3));
        assertThat(disk[0]).isEqualTo((byte) 3);
        assertThat(target.calls.stream().filter(call -> Fabrics.isAuthentication(call.command)))
                .hasSize(4);
    }

    @Test
    void anIoQueueThatGetsNoAnswerLeavesNothingBehind() {
        options.dhchapSecret(KEY);
        demandOn(1, challenge(2));
        assertThat(machine.failure(opening(), ConnectFailedException.class))
                .hasMessageContainingAll("connecting an I/O queue", "no answer");
    }

    @Test
    void anIoQueueSaysWhyItWasRejected() {
        options.dhchapSecret(KEY);
        demandOn(1, challenge(2), new Message.Failure1(2, 1));
        assertThat(machine.failure(opening(), ConnectFailedException.class))
                .hasMessageContainingAll("connecting an I/O queue", "rejects the secret");
    }

    private static Challenge challenge(int transaction) {
        return new Challenge(transaction, 1, 0, 1, new byte[32], NONE);
    }

    /** After the last answer the target is silent. */
    private void demandOn(int queueId, Message... answers) {
        Queue<Message> left = new ArrayDeque<>(List.of(answers));
        target.script = call -> {
            if (call.queue.settings.queueId() != queueId || !Fabrics.isHandshake(call.command)) {
                return false;
            } else if (call.command.sendsData()) {
                int result = Fabrics.isConnect(call.command) ? Fabrics.AUTHENTICATION_REQUIRED | 1 : 0;
                return call.answer(Status.SUCCESS, result, null);
            }
            return left.isEmpty()
                    || call.answer(Status.SUCCESS, 0, MemorySegment.ofArray(MessageCodec.encode(left.remove())));
        };
    }
}
