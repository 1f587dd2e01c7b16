package io.nvmf4j.interop.sim.target;

import io.nvmf4j.interop.sim.storage.Disk;
import java.util.concurrent.CompletableFuture;

/**
 * A namespace's storage is deleted under the target, and other storage is later put at the same path. Each future
 * completes when its step has been applied.
 */
public final class StorageDeletion {
    private final Operator operator;
    private final Configuration configuration;
    private final SimNamespace namespace;
    private final Disk old;

    /** Whether the new storage gets the old one's UUID, as it would from a configuration that names one. */
    private boolean keepsUuid;

    public StorageDeletion(Operator operator, SimNamespace namespace, boolean keepsUuid) {
        this.operator = operator;
        this.configuration = operator.configuration;
        this.namespace = namespace;
        this.old = namespace.disk;
        this.keepsUuid = keepsUuid;
        old.delete();
    }

    /** One reload closes the old storage and serves the new. */
    public CompletableFuture<Void> replace() {
        return operator.change("takes up the storage in place of " + old, () -> {
            beforeDropping();
            useNewStorage();
        });
    }

    public CompletableFuture<Void> reloadWithout() {
        return operator.change("reloads without " + old, () -> {
            beforeDropping();
            namespace.disable();
        });
    }

    /** Call it just before a clean stop. */
    public void beforeStopping() {
        keepsUuid &= namespace.disk == old
                && operator.isSettled()
                && operator.daemon().serves(old);
    }

    /** After {@link #reloadWithout} or the stop. */
    public CompletableFuture<Void> serveNewStorage() {
        return operator.change("takes up the storage in place of " + old, () -> {
            useNewStorage();
            namespace.enabled = true;
        });
    }

    /** Forbids a kill, because only a target that closes the old storage can know that the new one is not a copy. */
    private void beforeDropping() {
        beforeStopping();
        operator.forbidsRestarts = keepsUuid;
    }

    private void useNewStorage() {
        for (SimNamespace each : configuration.namespaces) {
            if (each.disk == old) {
                configuration.useNewDisk(each);
                each.disk.uuid = keepsUuid && each == namespace ? old.uuid : each.disk.uuid;
            }
        }
    }
}
