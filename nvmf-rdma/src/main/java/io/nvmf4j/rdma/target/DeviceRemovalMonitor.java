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
 * Detects that a listener's device is being removed. Some drivers, such as SoftRoCE, cannot take a device from its
 * users. Linux then sends no event: it deletes the verbs node in sysfs and waits for the users to close the device. So
 * this polls that node. The control reactor owns it.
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

    /** Any thread may call this. */
    void start() {
        if (identity != null) {
            context.control().execute(() -> onChecked(identity));
        }
    }

    void stop() {
        stopped = true;
    }

    private void onChecked(@Nullable Object seen) {
        if (stopped) {
            return;
        }
        if (seen != null && seen.equals(identity)) {
            context.control().after(PERIOD, () -> context.platform().blocking().execute(this::check));
        } else {
            onRemoved.run();
        }
    }

    private void check() {
        Object seen = identify(identity);
        context.control().execute(() -> onChecked(seen));
    }

    /** The node's inode, or null if it is gone. The name is not enough, because the next device reuses it. */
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
