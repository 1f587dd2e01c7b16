package io.nvmf4j.rdma.target;

import io.nvmf4j.rdma.queue.CmConnection;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Finds each connection of one reactor and device a {@link SharedReceiveGroup}. There is one, until it is full or
 * broken. Each is closed with its last connection. Thread-safe; methods may block.
 */
final class SharedReceiveGroups {
    private static final System.Logger LOG = System.getLogger(SharedReceiveGroups.class.getName());

    private final Map<SharedReceiveGroup, Integer> connectionCounts = new LinkedHashMap<>();
    private boolean failureLogged;

    /** The connection is in the group until it is released. Returns null if it must have receives of its own. */
    synchronized @Nullable SharedReceiveGroup join(
            CmConnection connection, SharedResources.Opener<SharedReceiveGroup> opener) {
        SharedReceiveGroup group;
        try {
            group = withRoom(opener);
        } catch (IOException e) {
            LOG.log(
                    failureLogged ? Level.DEBUG : Level.WARNING,
                    "queues get receive buffers of their own, which pins more memory: " + e.getMessage());
            failureLogged = true;
            return null;
        }
        connectionCounts.merge(group, 1, Integer::sum);
        connection.onRelease(() -> leave(group));
        connection.dependOn(group.receives.queue, group::onFailed);
        return group;
    }

    private SharedReceiveGroup withRoom(SharedResources.Opener<SharedReceiveGroup> opener) throws IOException {
        for (Map.Entry<SharedReceiveGroup, Integer> entry : connectionCounts.entrySet()) {
            if (entry.getKey().hasRoom(entry.getValue())) {
                return entry.getKey();
            }
        }
        return opener.open();
    }

    private synchronized void leave(SharedReceiveGroup group) throws IOException {
        if (connectionCounts.merge(group, -1, Integer::sum) == 0) {
            connectionCounts.remove(group);
            group.receives.close();
        }
    }
}
