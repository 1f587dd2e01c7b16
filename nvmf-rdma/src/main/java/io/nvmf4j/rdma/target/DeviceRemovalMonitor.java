package io.nvmf4j.rdma.target;

import io.nvmf4j.rdma.queue.TransportContext;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Notices that a listener's device is going away. For a driver that cannot take a device from its users, such as SoftRoCE,
 * Linux sends no event: it deletes the verbs node and waits for them to let go. The control reactor owns it.
 */
final class DeviceRemovalMonitor {
    private static final Duration PERIOD = Duration.ofSeconds(1);

    private final TransportContext context;
    private final @Nullable Path node;
    private final @Nullable Object identity;
    private final Runnable onRemoved;
    private boolean stopped;

    /** It may block. A node that cannot be seen now, as in some containers, is not watched. */
    DeviceRemovalMonitor(TransportContext context, @Nullable Path node, Runnable onRemoved) {
        this.context = context;
        this.node = node;
        this.identity = identify(null);
        this.onRemoved = onRemoved;
    }

    /** From any thread. */
    void start() {
        if (identity != null) {
            context.control().execute(() -> onLook(identity));
        }
    }

    void stop() {
        stopped = true;
    }

    private void onLook(@Nullable Object seen) {
        if (stopped) {
            return;
        }
        if (seen != null && seen.equals(identity)) {
            context.control().after(PERIOD, () -> context.platform().blocking().execute(this::look));
        } else {
            onRemoved.run();
        }
    }

    private void look() {
        Object seen = identify(identity);
        context.control().execute(() -> onLook(seen));
    }

    /** The node's inode, since the next device gets its name. Null if it is gone. */
    private @Nullable Object identify(@Nullable Object ifUnknown) {
        try {
            return node == null || !node.isAbsolute()
                    ? null
                    : Files.readAttributes(node, BasicFileAttributes.class).fileKey();
        } catch (NoSuchFileException _) {
            return null;
        } catch (IOException _) {
            return ifUnknown;
        }
    }
}
