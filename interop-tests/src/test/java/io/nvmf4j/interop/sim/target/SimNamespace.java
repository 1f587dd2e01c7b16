package io.nvmf4j.interop.sim.target;

import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.target.internal.spec.NamespacePolicy;

/** One NSID of one subsystem, and the disk that the configuration puts there. */
public final class SimNamespace {
    public final String nqn;
    public final int nsid;

    Disk disk;
    boolean enabled;
    int anaGroup = 1;
    NamespacePolicy policy = new NamespacePolicy(false, 0, 0);

    /** How often it has lost its disk. */
    int losses;

    SimNamespace(String nqn, int nsid, Disk disk, boolean enabled) {
        this.nqn = nqn;
        this.nsid = nsid;
        this.disk = disk;
        this.enabled = enabled;
    }

    public Disk disk() {
        return disk;
    }

    public boolean isEnabled() {
        return enabled;
    }

    void use(Disk other) {
        disk = other;
        losses++;
    }

    void disable() {
        enabled = false;
        losses++;
    }

    @Override
    public String toString() {
        return "namespace " + nsid + " of " + nqn.substring(nqn.indexOf(':') + 1);
    }
}
