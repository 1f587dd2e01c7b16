package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.SharedReceiveQueue;
import java.io.IOException;
import java.util.List;

/** A protection domain, which checks the keys of its regions. */
public final class SimDomain implements ProtectionDomain {
    final SimDevice device;

    /** Its regions, queue pairs and shared receive queues. */
    int users;

    SimDomain(SimDevice device) {
        this.device = device;
        device.domainCount++;
    }

    @Override
    public SimDevice device() {
        return device;
    }

    @Override
    public MemoryRegion register(Region region, int access) throws IOException {
        device.call("ibv_reg_mr");
        device.fabric.requireOpen(this);
        SimFabric.require(
                (access & REMOTE_WRITE) == 0 || (access & LOCAL_WRITE) != 0, "remote write needs local write");
        if (region.sizeBytes() > device.limits().regionBytes()) {
            throw new ErrnoException("ibv_reg_mr", Errno.EINVAL);
        }
        SimDevice.requireRoom(
                "ibv_reg_mr",
                (long) device.registrations.size() + device.othersRegions,
                device.limits().regions());
        device.machine.memlock.pin("ibv_reg_mr", region.sizeBytes());
        SimRegion registered = device.fabric.opened(new SimRegion(this, region, access));
        device.registrations.put(registered.localKey(), registered);
        users++;
        return registered;
    }

    @Override
    public SharedReceiveQueue createSharedReceiveQueue(int entries, int sges) throws IOException {
        device.call("ibv_create_srq");
        device.fabric.requireOpen(this);
        SimFabric.require(
                entries > 0
                        && entries <= device.limits().sharedReceives()
                        && sges <= device.limits().sharedReceiveSges(),
                "a shared receive queue exceeds the device's limits");
        return device.fabric.opened(new SimSharedReceiveQueue(this, entries, sges));
    }

    @Override
    public void close() throws IOException {
        device.destroy("ibv_dealloc_pd", this);
        SimFabric.require(users == 0, "a protection domain was closed while in use");
        SimFabric.require(!device.ids.isEmpty(), "a protection domain outlived the ids that keep its device open");
        device.domainCount--;
    }

    /** The region of this domain that a peer reaches with the key, or null. */
    SimRegion byRemoteKey(int key) {
        return byLocalKey(~key);
    }

    boolean permits(List<Sge> sges, int access) {
        for (Sge sge : sges) {
            SimRegion found = byLocalKey(sge.key());
            if (found == null || !found.permits(sge.address(), sge.lengthBytes(), access)) {
                return false;
            }
        }
        return true;
    }

    private SimRegion byLocalKey(int key) {
        SimRegion found = device.registrations.get(key);
        return found != null && found.domain == this ? found : null;
    }
}
