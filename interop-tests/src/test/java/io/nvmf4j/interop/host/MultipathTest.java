package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.target.AnaState;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Two listeners of one target, each behind a proxy. */
class MultipathTest {
    private static final int BURST_BYTES = 40 * BLOCK;

    private final Options.Builder options = Options.builder().reconnectDelay(Duration.ofMillis(20));
    private Target target;
    private TcpProxy first;
    private TcpProxy second;

    @BeforeEach
    void serve() throws IOException {
        target = Target.builder()
                .listen(Fixtures.LOOPBACK)
                .listen(Fixtures.LOOPBACK)
                .subsystem(Fixtures.subsystem(Backends.memory(1 << 20)))
                .start();
        first = new TcpProxy(target.listeners().get(0));
        second = new TcpProxy(target.listeners().get(1));
        options.addPath(second.uri());
    }

    @AfterEach
    void stop() throws IOException {
        first.close();
        second.close();
        target.close();
    }

    @Test
    void failsOverAndBack() throws Exception {
        try (BlockDevice device = open()) {
            BlockingQueue<State> changes = new LinkedBlockingQueue<>();
            device.addListener(new DeviceListener() {
                @Override
                public void onPathChanged(PathStatus path) {
                    changes.add(path.state());
                }
            });
            assertThat(pathsUsed(device)).containsExactly(first);
            first.set(TcpProxy.Mode.DOWN);
            assertThat(changes.take()).isEqualTo(State.RECONNECTING);
            assertThat(pathsUsed(device)).containsExactly(second);
            first.set(TcpProxy.Mode.UP);
            assertThat(changes.take()).isEqualTo(State.OPTIMIZED);
            assertThat(pathsUsed(device)).containsExactly(first);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"ROUND_ROBIN", "LEAST_QUEUE_DEPTH"})
    void spreadsIoOverTheOptimizedPathsOnly(PathPolicy policy) throws IOException {
        options.pathPolicy(policy);
        try (BlockDevice device = open()) {
            assertThat(pathsUsed(device)).containsExactly(first, second);
            setAna(0, AnaState.NON_OPTIMIZED);
            Fixtures.untilPaths(device, State.NON_OPTIMIZED, State.OPTIMIZED);
            assertThat(pathsUsed(device)).containsExactly(second);
            setAna(1, AnaState.INACCESSIBLE);
            Fixtures.untilPaths(device, State.NON_OPTIMIZED, State.INACCESSIBLE);
            assertThat(pathsUsed(device)).containsExactly(first);
        }
    }

    @ParameterizedTest
    @EnumSource
    void survivesAbortedConnectionsAndAnaChanges(PathPolicy policy) throws Exception {
        options.pathPolicy(policy);
        try (BlockDevice device = open();
                Load load = new Load(device)) {
            for (int i = 0; i < 6; i++) {
                TcpProxy proxy = i % 2 == 0 ? first : second;
                proxy.set(TcpProxy.Mode.DOWN);
                load.awaitProgress();
                proxy.set(TcpProxy.Mode.UP);
                setAna(1 - i % 2, i % 3 == 0 ? AnaState.CHANGE : AnaState.INACCESSIBLE);
                load.awaitProgress();
                setAna(1 - i % 2, AnaState.OPTIMIZED);
            }
        }
    }

    @Test
    void waitsWhileNoPathIsAccessible() throws Exception {
        try (BlockDevice device = open();
                IoBuffer buffer = device.allocate(BLOCK)) {
            setAna(0, AnaState.INACCESSIBLE);
            setAna(1, AnaState.CHANGE);
            CompletableFuture<Void> write = device.writeAsync(0, buffer);
            Fixtures.untilPaths(device, State.INACCESSIBLE, State.INACCESSIBLE);
            assertThat(write).isNotDone();
            setAna(1, AnaState.OPTIMIZED);
            write.get();
        }
    }

    @Test
    void boundsTheWaitForAnAccessiblePath() throws IOException {
        options.fastIoFailTimeout(Duration.ofMillis(50));
        setAna(0, AnaState.INACCESSIBLE);
        setAna(1, AnaState.PERSISTENT_LOSS);
        try (BlockDevice device = open()) {
            assertThatThrownBy(() -> Fixtures.read(device, 0, BLOCK))
                    .isInstanceOf(ConnectionLostException.class)
                    .hasMessageContaining("persistent-loss");
        }
    }

    @Test
    void opensWithAPathDownAndConnectsItLater() throws IOException {
        first.set(TcpProxy.Mode.DOWN);
        try (BlockDevice device = open()) {
            assertThat(pathsUsed(device)).containsExactly(second);
            first.set(TcpProxy.Mode.UP);
            Fixtures.untilPaths(device, State.OPTIMIZED, State.OPTIMIZED);
        }
    }

    @Test
    void refusesAPathToAnotherDisk() throws IOException {
        try (Target other = Fixtures.serve(Fixtures.LOOPBACK, Backends.memory(1 << 20))) {
            options.addPath(other.listeners().getFirst());
            assertThatThrownBy(this::open)
                    .isInstanceOf(ConnectFailedException.class)
                    .hasMessageContaining("another disk");
        }
        options.addPath(URI.create(target.listeners().getFirst() + "/nqn.other"));
        assertThatIllegalArgumentException().isThrownBy(this::open).withMessageContaining("nqn.other");
    }

    private BlockDevice open() throws IOException {
        return BlockDevice.open(first.uri(), options.build());
    }

    private void setAna(int listener, AnaState state) throws IOException {
        target.setAnaState(target.listeners().get(listener), 1, state);
    }

    /** The proxies that carry a fair part of a burst of writes. */
    private List<TcpProxy> pathsUsed(BlockDevice device) throws IOException {
        List<TcpProxy> proxies = List.of(first, second);
        proxies.forEach(proxy -> proxy.sentBytes.set(0));
        for (int offset = 0; offset < BURST_BYTES; offset += BLOCK) {
            device.write(offset, new byte[BLOCK]);
        }
        return proxies.stream()
                .filter(proxy -> proxy.sentBytes.get() > BURST_BYTES / 4)
                .toList();
    }
}
