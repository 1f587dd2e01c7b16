package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.FieldSource;

/** The deadline of a host's connect counts only the time that the target takes. */
@ParameterizedClass(name = "{0}")
@FieldSource(OnEveryDevice.PROFILES)
class HostDeadlineTest {
    private final Rig rig;
    private final List<Runnable> held = new ArrayList<>();
    private boolean holding = true;

    HostDeadlineTest(DeviceProfile profile) {
        rig = new Rig(profile);
    }

    @AfterEach
    void nothingLeaks() {
        holding = false;
        release();
        rig.closeAndCheck();
    }

    /** Each piece of work takes over half of the timeout. Reading the target's answer is one of them. */
    @Test
    void slowSetUpThreadsDoNotCount() throws IOException {
        TestHost host = rig.dial(sessionWithHeldThreads(), 1, 4);
        rig.platform.settle();
        Duration passed = Duration.ZERO;
        Duration slow = Rig.TIMEOUT.dividedBy(2).plusSeconds(1);
        for (; !host.connected.isDone(); passed = passed.plus(slow)) {
            rig.platform.pass(slow);
            release();
        }
        assertThat(host.connected).isCompleted();
        assertThat(passed).isGreaterThan(Rig.TIMEOUT);
    }

    @Test
    void aSlowDeviceDoesNotCount() throws IOException {
        HostSession session = rig.session();
        // siw opens its TCP connection inside rdma_connect, so there that call does wait for the target.
        String last = rig.hostDevice.profile == DeviceProfile.SIW ? "ibv_alloc_pd" : "rdma_connect";
        rig.hostDevice.calls.take(Rig.TIMEOUT.plusSeconds(1), "ibv_reg_mr", "rdma_create_qp", last);
        TestHost host = rig.dial(session, 1, 4);
        rig.platform.pass(Duration.ofSeconds(50));
        assertThat(host.connected).isCompleted();
        rig.hostDevice.calls.take(Duration.ZERO);
    }

    @Test
    void anAnswerThatTakesLongToFetchIsNotMissing() throws IOException {
        HostSession session = rig.session();
        rig.hostDevice.calls.take(Rig.TIMEOUT.plusSeconds(1), "rdma_get_cm_event");
        TestHost host = rig.dial(session, 1, 4);
        rig.platform.pass(Duration.ofSeconds(59));
        assertThat(host.connected).isCompleted();
        rig.hostDevice.calls.take(Duration.ZERO);
        rig.platform.pass(Duration.ofSeconds(30));
    }

    @Test
    void aStuckHostDoesNotBlameTheTarget() throws IOException {
        TestHost host = rig.dial(sessionWithHeldThreads(), 1, 4);
        rig.platform.pass(Duration.ofMinutes(1));
        Diagnosis stuck = Diagnosis.of(host.connected.exceptionNow()).orElseThrow();
        assertThat(stuck.cause()).isEqualTo(FailureCause.HOST_STALLED);
        assertThat(stuck.seen()).contains("after 60 s it is still opening the RDMA device");
    }

    @Test
    void aPausedControlReactorDoesNotCount() throws IOException {
        holding = false;
        TestHost host = rig.dial(sessionWithHeldThreads(), 1, 4);
        while (rig.hostDevice.ids().isEmpty()) {
            assertThat(rig.platform.step()).isTrue();
        }
        rig.platform.pause(rig.control, true);
        rig.platform.pass(Rig.TIMEOUT.multipliedBy(2));
        rig.platform.pause(rig.control, false);
        rig.platform.settle();
        assertThat(host.connected).isCompleted();
    }

    private HostSession sessionWithHeldThreads() throws IOException {
        InetSocketAddress target = rig.listen(Rig.TARGET, 4420).address();
        Executor threads = task -> (holding ? (Executor) held::add : rig.platform.blocking()).execute(task);
        Platform platform = (Platform) Proxy.newProxyInstance(
                Platform.class.getClassLoader(),
                new Class<?>[] {Platform.class},
                (_, method, arguments) ->
                        method.getName().equals("blocking") ? threads : method.invoke(rig.platform, arguments));
        var settings = new HostSession.Settings(target, null, -1, false, false, RdmaSettings.DEFAULTS);
        rig.sessions.add(rig.hostTransport.openSession(platform, rig.control, settings));
        return rig.sessions.getLast();
    }

    private void release() {
        held.forEach(rig.platform.blocking()::execute);
        held.clear();
        rig.platform.settle();
    }
}
