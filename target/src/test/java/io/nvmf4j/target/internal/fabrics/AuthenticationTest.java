package io.nvmf4j.target.internal.fabrics;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.concurrent.BoundedExecutor;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.chap.ChapException;
import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Hash;
import io.nvmf4j.proto.chap.Message;
import io.nvmf4j.proto.chap.Message.Challenge;
import io.nvmf4j.proto.chap.Message.Failure1;
import io.nvmf4j.proto.chap.Message.Negotiate;
import io.nvmf4j.proto.chap.Message.Success1;
import io.nvmf4j.proto.chap.MessageCodec;
import io.nvmf4j.proto.chap.Reason;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.proto.chap.Transcript;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.target.internal.spec.Credentials;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a queue can and cannot do before, during and after DH-HMAC-CHAP. */
class AuthenticationTest extends OnBench {
    private static final Secret KEY = Secret.parse("", "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:");
    private static final Secret OTHER = Secret.parse("", "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:");
    private static final Negotiate OFFER = new Negotiate(7, 0, List.of(1, 2, 3), List.of(0, 1, 2, 3, 4, 5));
    private static final int DEMANDED = Status.AUTHENTICATION_REQUIRED | Status.DO_NOT_RETRY;
    private static final int OUT_OF_TURN = Status.COMMAND_SEQUENCE_ERROR | Status.DO_NOT_RETRY;
    private static final byte[] NONE = new byte[0];

    @BeforeEach
    void serve() throws IOException {
        bench.serve(subsystem(new Credentials(KEY, OTHER, Hash.SHA256, DhGroup.NULL)));
    }

    @Test
    void aQueueCanDoNothingElseUntilItHasAuthenticated() throws ChapException {
        FakeHost host = connected();
        assertThat(capabilities(host).status()).isEqualTo(DEMANDED);
        assertThat(host.identify(Admin.CNS_CONTROLLER, 0).status()).isEqualTo(DEMANDED);
        assertThat(host.keepAlive().status()).isEqualTo(DEMANDED);
        assertThat(host.connect(host.admin, 0, 32).status()).isEqualTo(OUT_OF_TURN);
        assertThat(Status.code(host.connectIo(1).status())).isEqualTo(Status.COMMAND_SEQUENCE_ERROR);

        assertThat(prove(host.admin, KEY)).isInstanceOf(Success1.class);
        host.configure(FakeHost.ENABLED);
        assertThat(host.connectIo(1).result()).isEqualTo(host.controllerId | Fabrics.AUTHENTICATION_REQUIRED);
        assertThat(host.write(0, 1, 9).status()).isEqualTo(DEMANDED);
        assertThat(host.read(1, 0, 1).status()).isEqualTo(DEMANDED);

        prove(host.io, KEY);
        assertThat(host.read(1, 0, 1).page().toArray(Wire.U8)).containsOnly(0);
    }

    @Test
    void aMutualTransactionEndsOnlyWithSuccess2() throws ChapException {
        FakeHost host = connected();
        Challenge challenge = (Challenge) ask(host.admin, OFFER);
        byte[] ours = new byte[32];
        Success1 success = (Success1) ask(host.admin, new Message.Reply(7, response(challenge, KEY), 5, ours, NONE));
        assertThat(success.response()).isEqualTo(transcript().controllerResponse(OTHER, ours, 5));
        assertThat(capabilities(host).status()).isEqualTo(DEMANDED);
        send(host.admin, new Message.Success2(7)).result();
        capabilities(host).result();
    }

    @Test
    void aWrongKeyHasOneTry() throws ChapException {
        FakeHost host = connected();
        assertThat(prove(host.admin, OTHER)).isEqualTo(new Failure1(7, Reason.FAILED));
        assertThat(send(host.admin, OFFER).status()).isEqualTo(OUT_OF_TURN);
        assertThat(capabilities(host).status()).isEqualTo(DEMANDED);
        bench.elapse(Authentication.LINGER);
        assertThat(host.admin.destroyed).isTrue();
    }

    @Test
    void noMessageOutOfTurnGetsAHostIn() throws ChapException {
        byte[] earlier = response((Challenge) ask(connected().admin, OFFER), KEY);
        Message replayed = new Message.Reply(7, earlier, 0, NONE, NONE);
        for (Message message : List.of(
                replayed,
                new Message.Reply(7, NONE, 0, NONE, NONE),
                new Message.Success2(7),
                new Success1(7, 32, NONE),
                OFFER)) {
            for (boolean challenged : List.of(true, false)) {
                FakeHost host = connected();
                if (challenged || message == OFFER) {
                    ask(host.admin, OFFER);
                }
                assertThat(ask(host.admin, message)).isInstanceOf(Failure1.class);
                assertThat(capabilities(host).status()).isEqualTo(DEMANDED);
            }
        }
    }

    @Test
    void refusesMalformedCommandsAndLosesNothing() throws ChapException {
        FakeQueue queue = connected().admin;
        int invalid = Status.INVALID_FIELD | Status.DO_NOT_RETRY;
        assertThat(receive(queue, 4096).status()).isEqualTo(OUT_OF_TURN);
        Command foreign = Fabrics.authentication(new Command(), Fabrics.AUTHENTICATION_SEND, 8);
        assertThat(queue.send(foreign.dwords10And11(0, 8), new byte[8]).status())
                .isEqualTo(invalid);
        send(queue, OFFER).result();
        assertThat(receive(queue, 1 << 20).status()).isEqualTo(invalid);
        assertThat(receive(queue, 16).status()).isEqualTo(invalid);
        assertThat(MessageCodec.decode(receive(queue, 48).data)).isInstanceOf(Challenge.class);
    }

    @Test
    void neverSettlesForLessThanWasConfigured() throws ChapException {
        put(new Credentials(KEY, null, Hash.SHA384, DhGroup.FFDHE2048));
        Challenge stronger = (Challenge) ask(connected().admin, new Negotiate(7, 0, List.of(1, 3), List.of(0, 2)));
        assertThat(List.of(stronger.hashId(), stronger.groupId())).containsExactly(3, 2);
        Map.of(
                        new Negotiate(7, 0, List.of(1), List.of(1)), Reason.HASH_UNUSABLE,
                        new Negotiate(7, 0, List.of(2), List.of(0)), Reason.GROUP_UNUSABLE,
                        new Negotiate(7, 1, List.of(2), List.of(1)), Reason.CONCATENATION_MISMATCH)
                .forEach((offer, reason) -> {
                    FakeQueue queue = connected().admin;
                    send(queue, offer).result();
                    assertThat(receive(queue, 8).data).isEqualTo(MessageCodec.encode(new Failure1(7, reason)));
                });
    }

    @Test
    void aSilentQueueIsDroppedAtTheDeadlineWhateverItsKeepAlive() throws ChapException {
        FakeHost host = host();
        host.keepAliveMillis = 1000;
        host.connectAdmin().result();
        bench.elapse(Authentication.TIMEOUT.minusSeconds(1));
        ask(host.admin, OFFER);
        bench.elapse(Duration.ofSeconds(1));
        assertThat(host.admin.destroyed).isTrue();
    }

    @Test
    void keepAliveStartsAfterAuthentication() throws ChapException {
        FakeHost host = host();
        host.keepAliveMillis = 1000;
        host.connectAdmin().result();
        bench.elapse(Duration.ofSeconds(5));
        prove(host.admin, KEY);
        host.keepAlive().result();
        bench.elapse(Duration.ofSeconds(1));
        assertThat(host.admin.destroyed).isTrue();
    }

    @Test
    void anUnauthenticatedQueueCannotEndTheControllerThatItNamed() throws ChapException {
        FakeHost host = ready();
        FakeQueue own = host.io;
        host.connectIo(2).result();
        host.io.drop(true);
        host.connectIo(2).result();
        prove(host.io, OTHER);
        FakeQueue wrong = host.io;
        host.connectIo(3).result();
        bench.elapse(Authentication.TIMEOUT);
        assertThat(List.of(wrong, host.io)).allMatch(queue -> queue.destroyed);
        host.io = own;
        bench.elapse(Duration.ofMinutes(5));
        host.write(0, 1, 1).result();
    }

    @Test
    void aQueueIdGoesToTheFirstQueueThatProvesTheKey() throws ChapException {
        FakeHost host = ready();
        host.connectIo(2).result();
        FakeQueue keyless = host.io;
        host.connectIo(2).result();
        FakeQueue late = host.io;

        host.connectIo(2).result();
        assertThat(prove(host.io, KEY)).isInstanceOf(Success1.class);
        assertThat(prove(late, KEY)).isInstanceOf(Failure1.class);
        bench.elapse(Authentication.LINGER);
        assertThat(late.destroyed).isTrue();
        host.write(0, 1, 1).result();
        assertThat(Status.code(host.connectIo(2).status())).isEqualTo(Status.COMMAND_SEQUENCE_ERROR);

        host.configure(0);
        assertThat(keyless.destroyed).isTrue();
    }

    @Test
    void aNewKeyHoldsForNewControllersAndOnceAnOldOneHasProvedIt() throws ChapException {
        FakeHost host = ready();
        put(new Credentials(OTHER, null, Hash.SHA256, DhGroup.NULL));
        assertThat(prove(connected().admin, KEY)).isInstanceOf(Failure1.class);
        host.connectIo(2).result();
        assertThat(prove(host.io, KEY)).isInstanceOf(Success1.class);

        assertThat(prove(host.admin, KEY)).isInstanceOf(Failure1.class);
        bench.elapse(Authentication.TIMEOUT);
        host.write(0, 1, 1).result();

        assertThat(prove(host.admin, OTHER)).isInstanceOf(Success1.class);
        ask(host.io, OFFER);
        host.write(0, 1, 2).result();
        assertThat(prove(host.io, KEY)).isInstanceOf(Failure1.class);
        assertThat(prove(host.io, OTHER)).isInstanceOf(Success1.class);
    }

    @Test
    void aHostThatGainsAKeyMustConnectAgain() {
        bench.put(TargetBench.subsystem(TargetBench.NQN, Set.of(FakeHost.NQN), disk));
        FakeHost host = host().ready();
        put(new Credentials(KEY, null, Hash.SHA256, DhGroup.NULL));
        assertThat(List.of(host.admin, host.io)).allMatch(queue -> queue.destroyed);
    }

    @Test
    void aQueueMayEndWhileItsCryptographyWaits() {
        FakeHost host = connected();
        byte[] offer = MessageCodec.encode(OFFER);
        Command command = Fabrics.authentication(new Command(), Fabrics.AUTHENTICATION_SEND, offer.length);
        host.admin.post(command, offer);
        Call second = host.admin.post(command, offer);
        host.admin.drop(false);
        assertThat(second.status()).isEqualTo(OUT_OF_TURN);
        assertThat(host.admin.destroyed).isTrue();
    }

    @Test
    void cryptographyGetsFewThreads() {
        Queue<Runnable> started = new ArrayDeque<>();
        List<Integer> done = new ArrayList<>();
        BoundedExecutor few = new BoundedExecutor(started::add, 2);
        for (int round = 0; round < 2; round++) {
            done.clear();
            List.of(1, 2, 3, 4, 5).forEach(number -> few.execute(() -> done.add(number)));
            assertThat(started).hasSize(2);
            while (!started.isEmpty()) {
                started.remove().run();
                assertThat(started).hasSizeLessThan(3);
            }
            assertThat(done).containsExactly(1, 2, 3, 4, 5);
        }
    }

    private SubsystemSpec subsystem(Credentials credentials) {
        return TargetBench.subsystem(
                TargetBench.NQN, Set.of(FakeHost.NQN), TargetBench.namespaces(disk), Map.of(FakeHost.NQN, credentials));
    }

    private void put(Credentials credentials) {
        bench.put(subsystem(credentials));
    }

    private FakeHost connected() {
        FakeHost host = host();
        long result = host.connectAdmin().result();
        assertThat(result & ~0xFFFF).isEqualTo(Fabrics.AUTHENTICATION_REQUIRED);
        host.controllerId = (int) result & 0xFFFF;
        return host;
    }

    private FakeHost ready() throws ChapException {
        FakeHost host = connected();
        prove(host.admin, KEY);
        host.configure(FakeHost.ENABLED);
        host.connectIo(1).result();
        prove(host.io, KEY);
        return host;
    }

    private static Call capabilities(FakeHost host) {
        return host.admin.send(Fabrics.propertyGet(new Command(), Property.CAP));
    }

    private static Message prove(FakeQueue queue, Secret key) throws ChapException {
        return ask(queue, new Message.Reply(7, response((Challenge) ask(queue, OFFER), key), 0, NONE, NONE));
    }

    private static byte[] response(Challenge challenge, Secret key) {
        return transcript().hostResponse(key, challenge.challenge(), challenge.sequence());
    }

    private static Transcript transcript() {
        return new Transcript(Hash.SHA256, 7, NONE, FakeHost.NQN, TargetBench.NQN);
    }

    private static Message ask(FakeQueue queue, Message message) throws ChapException {
        send(queue, message).result();
        Call call = receive(queue, MessageCodec.BUFFER_BYTES);
        call.result();
        return MessageCodec.decode(call.data);
    }

    private static Call send(FakeQueue queue, Message message) {
        byte[] bytes = MessageCodec.encode(message);
        return queue.send(Fabrics.authentication(new Command(), Fabrics.AUTHENTICATION_SEND, bytes.length), bytes);
    }

    private static Call receive(FakeQueue queue, int lengthBytes) {
        return queue.send(
                Fabrics.authentication(new Command(), Fabrics.AUTHENTICATION_RECEIVE, lengthBytes),
                new byte[lengthBytes]);
    }
}
