package io.nvmf4j.daemon.reload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Counts what a reload that changes one namespace among 1,000 asks of the storage. */
class ReloadCostTest extends ReloadFixture {
    private static final int COUNT = 1000;

    /** The calls that only read a field. */
    private static final Set<String> GETTERS =
            Set.of("sizeBytes", "blockSize", "identity", "readOnly", "equals", "hashCode", "toString");

    /** The other calls, by the file name of the storage. */
    private final Map<String, List<String>> calls = new ConcurrentHashMap<>();

    @ParameterizedTest
    @ValueSource(ints = {1, COUNT})
    void unchangedStorageIsOnlyMeasured(int subsystems) throws IOException {
        reconciler = Reconciler.start(
                config(text(subsystems, "disk0")), Target.builder().reactors(1), new CountingOpener());
        await().until(() -> calls.values().stream().allMatch(names -> names.contains("recordServed")));
        calls.clear();

        // The comment moves every namespace to another line.
        ReloadResult result = applies("# changed\n", text(subsystems, "new"));

        assertThat(result.changes()).hasSize(1);
        assertThat(calls.remove("new")).contains("open", "openChannel");
        await().until(() -> calls.getOrDefault("disk0", List.of()).contains("close"));
        calls.remove("disk0");
        // Describing a namespace to the target asks about reservations, so that call shows which subsystems were put.
        List<String> expected =
                subsystems == 1 ? List.of("measureBytes", "supportsReservations") : List.of("measureBytes");
        assertThat(calls)
                .hasSize(COUNT - 1)
                .allSatisfy((_, names) -> assertThat(names).isEqualTo(expected));
    }

    private static String text(int subsystems, String firstBackend) {
        StringBuilder text = new StringBuilder(LISTENER);
        for (int i = 0; i < COUNT; i++) {
            text.append(i < subsystems ? subsystem("vol" + i) : "")
                    .append(namespace(i + 1, i == 0 ? firstBackend : "disk" + i));
        }
        return text.toString();
    }

    private final class CountingOpener extends StorageOpener {
        CountingOpener() {
            super(Optional.empty());
        }

        @Override
        public void probe(NamespaceConfig namespace) {
            count(namespace, "probe");
        }

        @Override
        public void recordServed(NamespaceConfig namespace) {
            count(namespace, "recordServed");
        }

        @Override
        public Backend open(NamespaceConfig namespace) {
            count(namespace, "open");
            Backend real = Backends.nullDevice(4096, 4096);
            return (Backend) Proxy.newProxyInstance(
                    getClass().getClassLoader(), new Class<?>[] {ChannelBackend.class}, (self, method, arguments) -> {
                        if (!GETTERS.contains(method.getName())) {
                            count(namespace, method.getName());
                        }
                        return method.getName().equals("equals")
                                ? self == arguments[0]
                                : method.invoke(real, arguments);
                    });
        }

        private void count(NamespaceConfig namespace, String call) {
            String name = Path.of(namespace.storage().backend()).getFileName().toString();
            calls.computeIfAbsent(name, _ -> new CopyOnWriteArrayList<>()).add(call);
        }
    }
}
