package io.nvmf4j.initiator.internal.multipath;

import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether a path leads to the namespace that was opened. The first controller to connect defines that
 * namespace. The control reactor owns it.
 */
final class ExpectedNamespace {
    private static final String REMEDY = ". Nothing is sent to it: open the device again if this is intended";

    /** By path index: how often that path's nvmf4j target had replaced the namespace's storage, when last asked. */
    private final Map<Integer, Long> replacements = new HashMap<>();

    private @Nullable String nqn;
    private int nsid;
    private @Nullable Association original;
    private boolean opened;

    ExpectedNamespace(List<NvmeUri> addresses) {
        for (NvmeUri address : addresses) {
            nqn = nqn == null ? address.nqn() : nqn;
            nsid = nsid == 0 ? address.nsid() : nsid;
            if ((address.nqn() != null && !address.nqn().equals(nqn))
                    || (address.nsid() != 0 && address.nsid() != nsid)) {
                throw new IllegalArgumentException(
                        "all paths must name the same subsystem and namespace, but they are " + addresses);
            }
        }
    }

    boolean isKnown() {
        return original != null;
    }

    void define(Association first) {
        original = first;
        nqn = first.controller.nqn;
        nsid = first.namespace.nsid();
    }

    void onOpened() {
        opened = true;
    }

    /** Fills in the NQN and the namespace id, from the first controller or else from another path's address. */
    NvmeUri complete(NvmeUri address) {
        return new NvmeUri(address.endpoint(), nqn, nsid);
    }

    /** Says how the namespace on a path differs from the one that was opened, or returns null if it is the same. */
    @Nullable
    String mismatch(int pathIndex, IdentifiedController info, IdentifiedNamespace seen) {
        if (original == null) {
            return null;
        }
        IdentifiedNamespace known = original.namespace;
        if (!seen.ids().equals(known.ids())) {
            String difference = seen.identity().equals(known.identity())
                    ? "its identifiers are " + seen.ids() + ", and the device's are " + known.ids()
                    : "it has " + seen.identity() + ", and the device has " + known.identity();
            return "this is another disk: " + difference + REMEDY;
        } else if (!known.hasIdentity() && !info.serial().equals(original.info.serial())) {
            return "this may be another disk: it has no identifier, and the serial number is "
                    + Text.quote(info.serial()) + " instead of " + Text.quote(original.info.serial()) + REMEDY;
        } else if (seen.blockSize() != known.blockSize() || seen.metadataBytes() != known.metadataBytes()) {
            return "the namespace was formatted anew: its block size is " + seen.blockSize() + " bytes, and was "
                    + known.blockSize() + REMEDY;
        } else if (VendorExtension.isAdvertised(info.page()) && wasReplaced(original, pathIndex, info, seen)) {
            return "this is another disk: its storage was replaced while the target served it" + REMEDY;
        }
        return null;
    }

    /**
     * Each target counts replacements for itself, so a path's count is compared with the last one from that path. A
     * path that reported none while the device was opening is compared with the first controller's count.
     */
    private boolean wasReplaced(Association first, int pathIndex, IdentifiedController info, IdentifiedNamespace seen) {
        long count = VendorExtension.REPLACEMENTS.get(seen.page());
        boolean comparable =
                first.isNvmf4j && (opened || first.instance() == VendorExtension.INSTANCE.get(info.page()));
        long firstCount = comparable ? VendorExtension.REPLACEMENTS.get(first.namespace.page()) : count;
        if (count > replacements.getOrDefault(pathIndex, firstCount)) {
            return true;
        }
        replacements.put(pathIndex, count);
        return false;
    }
}
