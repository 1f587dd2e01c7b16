package io.nvmf4j.rdma.target;

import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.rdma.queue.CmEventDispatcher;
import io.nvmf4j.rdma.queue.RefCounted;
import io.nvmf4j.rdma.queue.SerialExecutor;
import io.nvmf4j.rdma.verbs.CmId;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Detects two ways in which a listener on one device can be lost with no event. The control reactor owns it.
 *
 * <ul>
 *   <li>Some drivers, such as SoftRoCE, cannot take a device from its users. Linux then deletes the verbs node in sysfs,
 *       and waits for the users to close the device.
 *   <li>A listener stays on its device when its address moves to another. Linux reports that only for a bond.
 * </ul>
 */
final class ListenerMonitor {
    private static final Duration PERIOD = Duration.ofSeconds(1);

    private final Reactor control;
    private final SerialExecutor steps;
    private final CmEventDispatcher events;
    private final InetAddress address;
    private final @Nullable String device;
    private final @Nullable Path node;
    private final @Nullable Object identity;
    private final Consumer<String> onLost;
    private final Timer timer;
    private boolean checking;
    private boolean checkAgain;
    private volatile boolean stopped;

    /** What the last check found, on a set-up thread. */
    private volatile @Nullable String problem;

    private volatile boolean addressMissing;

    /**
     * It may block. A node that cannot be seen now, as in some containers, is not watched.
     *
     * @param steps where the listener will also release its channel, so that no check runs afterwards
     */
    ListenerMonitor(
            Reactor control,
            SerialExecutor steps,
            CmEventDispatcher events,
            CmId listener,
            InetAddress address,
            Consumer<String> onLost) {
        this.control = control;
        this.steps = steps;
        this.events = events;
        this.address = address;
        this.device = listener.deviceName();
        this.node = listener.verbsNode();
        this.identity = identify(null);
        this.onLost = onLost;
        this.timer = control.timer(this::check);
    }

    /** Any thread may call this. */
    void start() {
        control.execute(this::checkLater);
    }

    void stop() {
        stopped = true;
        timer.cancel();
    }

    /** Checks at once, as when the device has reported a change of its addresses. */
    void check() {
        checkAgain = checking;
        if (checking || stopped) {
            return;
        }
        checking = true;
        steps.run(
                this::examine,
                control,
                _ -> { // A check that failed, as for lack of memory, has found nothing.
                    checking = false;
                    String found = problem;
                    if (found != null) {
                        onLost.accept(found);
                    } else if (checkAgain) {
                        check();
                    } else {
                        checkLater();
                    }
                });
    }

    private void checkLater() {
        if (!stopped && (identity != null || addressMissing)) {
            timer.start(PERIOD);
        }
    }

    private void examine() throws IOException {
        if (stopped) {
            return;
        }
        if (identity != null && !identity.equals(identify(identity))) {
            problem = "the RDMA device was removed";
            return;
        }
        // An address that is merely gone may come back to the same device, where the listener still works.
        String now = deviceOfAddress();
        addressMissing = now == null;
        if (now != null && !now.equals(device)) {
            problem = "the address moved from " + device + " to " + now;
        }
    }

    private @Nullable String deviceOfAddress() throws IOException {
        RefCounted<CmId> trial = events.createId(_ -> {});
        try {
            trial.get().bind(address);
            return trial.get().deviceName();
        } catch (ErrnoException _) {
            return null;
        } finally {
            trial.release();
        }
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
