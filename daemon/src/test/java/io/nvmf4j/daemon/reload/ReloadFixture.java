package io.nvmf4j.daemon.reload;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigFile;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;

/** A reconciler that follows a configuration file in a directory of the test's. */
abstract class ReloadFixture {
    static final String LISTENER = "[[listener]]\naddress = 'nvme+tcp://127.0.0.1:0'\n";

    @TempDir
    Path directory;

    Reconciler reconciler;

    @AfterEach
    void stop() throws IOException {
        reconciler.close();
    }

    static String subsystem(String nqn, String... lines) {
        return "[[subsystem]]\nnqn = '" + nqn + "'\n" + String.join("\n", lines) + "\n";
    }

    static String namespace(int nsid, Object backend, String... lines) {
        return "[[subsystem.namespace]]\nnsid = " + nsid + "\nbackend = '" + backend + "'\n" + String.join("\n", lines)
                + "\n";
    }

    /** Serves the given backends for the paths with these file names, and opens all other storage for real. */
    static StorageOpener openerWith(Map<String, Backend> backends) {
        return new StorageOpener(Optional.empty()) {
            @Override
            public Backend open(NamespaceConfig namespace) throws IOException {
                Backend own = backends.get(
                        Path.of(namespace.storage().backend()).getFileName().toString());
                return own != null ? own : super.open(namespace);
            }
        };
    }

    Path file(String name, int sizeBytes) throws IOException {
        return Files.write(directory.resolve(name), new byte[sizeBytes]);
    }

    Config config(String... parts) throws IOException {
        ConfigFile file = ConfigFile.read(Files.writeString(directory.resolve("nvmf4j.toml"), String.join("", parts)));
        return file.config()
                .orElseThrow(() -> new AssertionError(file.problems().all()));
    }

    void start(StorageOpener opener, String... parts) throws IOException {
        reconciler = Reconciler.start(
                config(parts), Target.builder().reactors(1).stateDirectory(directory.resolve("state")), opener);
    }

    ReloadResult apply(String... parts) throws IOException {
        return reconciler.apply(config(parts), false);
    }

    /** Applies a state that must cause no error. */
    ReloadResult applies(String... parts) throws IOException {
        ReloadResult result = apply(parts);
        assertThat(result.errors()).isEmpty();
        return result;
    }

    /** The ids of the namespaces that hosts can use. */
    List<Integer> servedNsids() {
        return reconciler.target().devices().stream()
                .map(uri -> NvmeUri.of(uri).nsid())
                .toList();
    }
}
