package io.nvmf4j.target.internal.queue;

import io.nvmf4j.core.transport.TransportDevice;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the poll group of a new I/O queue, on the control reactor. A reactor on the NIC's NUMA node is preferred, and
 * ends up with three queues for every two of a far one. But none gets a second queue while another has none: crossing
 * between nodes costs less than sharing a core.
 */
public final class PollGroupChooser {
    private static final int NEAR_COST = 2;
    private static final int FAR_COST = 3;

    private PollGroupChooser() {}

    /** Without a device, as on TCP, or if its node is not known, it chooses the group with the fewest queues. */
    public static PollGroup choose(List<PollGroup> groups, @Nullable TransportDevice device) {
        return Collections.min(groups, Comparator.comparingInt(group -> {
            boolean near = device == null
                    || device.numaNode() < 0
                    || group.reactor.placement().node() == device.numaNode();
            return (group.queueCount + 1) * (near ? NEAR_COST : FAR_COST);
        }));
    }
}
