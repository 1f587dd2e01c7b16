package io.nvmf4j.target.internal.state;

import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Records the storage that was deleted or replaced while it was served. Its successor is another disk even if the same
 * identifiers are configured for it; derived identifiers change anyway. Thread-safe; its methods may block.
 */
public final class ReplacedStorage extends MarkerFiles {
    private static final System.Logger LOG = System.getLogger(ReplacedStorage.class.getPackageName());

    public ReplacedStorage(@Nullable Path stateDirectory) {
        super(stateDirectory, ".replaced");
    }

    /** Looks at a namespace's storage, and records it if it is replaced. */
    public void check(NamespaceSpec spec) {
        if (!spec.hasDerivedIds() && spec.backend() instanceof RestartIdentity backend && backend.isReplaced()) {
            try {
                add(spec.storage());
            } catch (IOException e) {
                LOG.log(
                        Level.ERROR,
                        "cannot record that " + spec.backend() + " was replaced (" + e
                                + "): give its namespace another UUID before a restart");
            }
        }
    }

    /**
     * For storage that could be opened again, such as a device that is plugged back in. A failure is only logged, since a
     * record that stays merely makes hosts take a successor for another disk.
     */
    public void clear(NamespaceSpec spec) {
        try {
            remove(spec.storage());
        } catch (IOException e) {
            LOG.log(Level.WARNING, "cannot record that " + spec.backend() + " is back (" + e + "): delete that file");
        }
    }
}
