package io.nvmf4j.interop.sim.target;

import io.nvmf4j.interop.sim.storage.Disk;
import java.util.concurrent.CompletableFuture;

/**
 * A volume's storage is deleted under the target, and other storage is later put at the same path. The world's thread owns
 * it. Each future ends when its step is in force.
 */
public final class Deletion {
    private final Operator operator;
    private final Configuration configuration;
    private final Volume volume;
    private final Disk old;

    /** Whether the new storage gets the old one's UUID, as it would from a configuration that names one. */
    private boolean keepsUuid;

    public Deletion(Operator operator, Volume volume, boolean keepsUuid) {
        this.operator = operator;
        this.configuration = operator.configuration;
        this.volume = volume;
        this.old = volume.disk;
        this.keepsUuid = keepsUuid;
        old.delete();
    }

    /** One reload drops the old storage and takes up the new. */
    public CompletableFuture<Void> replace() {
        return operator.change("takes up the storage in place of " + old, () -> {
            beforeDropping();
            useNewStorage();
        });
    }

    public CompletableFuture<Void> reloadWithout() {
        return operator.change("reloads without " + old, () -> {
            beforeDropping();
            volume.disable();
        });
    }

    /** Call it just before a clean stop. */
    public void beforeStopping() {
        keepsUuid &=
                volume.disk == old && operator.isSettled() && operator.daemon().serves(old);
    }

    /** After {@link #reloadWithout} or the stop. */
    public CompletableFuture<Void> takeUp() {
        return operator.change("takes up the storage in place of " + old, () -> {
            useNewStorage();
            volume.enabled = true;
        });
    }

    /** Only a daemon that lives to let go of the old storage can know that the new is no copy of it. */
    private void beforeDropping() {
        beforeStopping();
        operator.forbidsRestarts = keepsUuid;
    }

    private void useNewStorage() {
        for (Volume each : configuration.volumes) {
            if (each.disk == old) {
                configuration.useNewDisk(each);
                each.disk.uuid = keepsUuid && each == volume ? old.uuid : each.disk.uuid;
            }
        }
    }
}
