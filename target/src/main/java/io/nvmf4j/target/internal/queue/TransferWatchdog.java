package io.nvmf4j.target.internal.queue;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.target.internal.queue.BufferAccount.Speed;
import io.nvmf4j.target.internal.spec.TargetLimits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Watches the data transfers that hold a {@link BufferPool}'s buffers. The pool's reactor owns it.
 *
 * <ul>
 *   <li>A transfer that lasts a whole tick marks its host as slow, which limits the buffers that the host gets.
 *   <li>A host that completes no transfer at all for two seconds loses its controller, but only while others lack
 *     buffers. That time is counted in ticks, so that a pause of this process makes no host look stopped.
 *   <li>A transfer that exceeds {@link TargetLimits#TRANSFER_TIMEOUT} always ends its controller.
 * </ul>
 */
final class TransferWatchdog {
    private static final Duration TICK = Duration.ofMillis(100);
    private static final int STOPPED_TICKS = 20;
    private static final int TRIM_TICKS = 100;
    private static final Duration TIMEOUT_CHECK_PERIOD = TargetLimits.TRANSFER_TIMEOUT.dividedBy(3);
    private static final String TIMED_OUT =
            "the host left a transfer unfinished for " + TargetLimits.TRANSFER_TIMEOUT.toSeconds() + " s";
    private static final String STOPPED = "it ended no data transfer for "
            + TICK.multipliedBy(STOPPED_TICKS).toSeconds() + " s while other hosts waited for its buffers";

    /** The transfers of one queue, counted in pages. */
    final class Transfers {
        private final QueuePair<?> queue;
        private int pagesOfThisTick;
        private int earlierPages;
        private int lateTicks;
        private int ticksWithoutEnd;
        private boolean listed;

        Transfers(QueuePair<?> queue) {
            this.queue = queue;
        }

        void begin(TargetRequest request, TargetRequest.State state) {
            if (!listed) {
                watched.add(this);
                listed = true;
                start();
            }
            request.state = state;
            request.transferTick = tick;
            request.transferStartNanos = reactor.nowNanos();
            pagesOfThisTick += request.heldPages;
        }

        void end(TargetRequest request) {
            request.state = TargetRequest.State.IDLE;
            int age = tick - request.transferTick;
            if (age == 0) {
                pagesOfThisTick -= request.heldPages;
            } else {
                earlierPages -= request.heldPages;
            }
            ticksWithoutEnd = 0;
            BufferAccount account = queue.account();
            if (account.speed != Speed.PROMPT
                    && age <= 1
                    && (account.speed == Speed.UNKNOWN || reactor.nowNanos() - account.slowUntilNanos > 0)) {
                pool.setSpeed(account, Speed.PROMPT);
            }
        }

        /** A host stays slow for as long again as it was late, since a full socket takes data in bursts. */
        private void onTick() {
            lateTicks = earlierPages == 0 ? 0 : Math.min(lateTicks + 1, STOPPED_TICKS);
            ticksWithoutEnd = earlierPages == 0 ? 0 : ticksWithoutEnd + 1;
            if (lateTicks > 0) {
                BufferAccount account = queue.account();
                long untilNanos = reactor.nowNanos() + (lateTicks + 1) * TICK.toNanos();
                if (account.speed != Speed.SLOW || untilNanos - account.slowUntilNanos > 0) {
                    account.slowUntilNanos = untilNanos;
                }
                pool.setSpeed(account, Speed.SLOW);
            }
            earlierPages += pagesOfThisTick;
            pagesOfThisTick = 0;
        }

        private void checkTimeout(long nowNanos) {
            for (TargetRequest request : queue.requests()) {
                if (request.isTransferring()
                        && nowNanos - request.transferStartNanos > TargetLimits.TRANSFER_TIMEOUT.toNanos()
                        && !queue.isEnding()) {
                    queue.failController(DisconnectReason.ERROR, TIMED_OUT);
                }
            }
        }

        private boolean hasStopped() {
            return ticksWithoutEnd >= STOPPED_TICKS && !queue.isEnding();
        }
    }

    private final Reactor reactor;
    private final BufferPool pool;
    private final Timer timer;
    private final List<Transfers> watched = new ArrayList<>();
    private long timeoutsCheckedNanos;
    private int tick;

    TransferWatchdog(Reactor reactor, BufferPool pool) {
        this.reactor = reactor;
        this.pool = pool;
        this.timer = reactor.timer(this::onTick);
        this.timeoutsCheckedNanos = reactor.clock().nanoTime();
    }

    /** Starts the ticks, which stop when there is nothing left to watch. */
    void start() {
        if (!timer.isRunning()) {
            timer.start(TICK);
        }
    }

    private void onTick() {
        if (!watched.isEmpty() || pool.needsTicks()) {
            start();
        }
        int stoppedPages = 0;
        for (int i = watched.size() - 1; i >= 0; i--) {
            Transfers transfers = watched.get(i);
            transfers.onTick();
            stoppedPages += transfers.hasStopped() ? transfers.earlierPages : 0;
            if (transfers.earlierPages == 0) {
                transfers.listed = false;
                watched.set(i, watched.getLast());
                watched.removeLast();
            }
        }
        if (reactor.nowNanos() - timeoutsCheckedNanos >= TIMEOUT_CHECK_PERIOD.toNanos()) {
            timeoutsCheckedNanos = reactor.nowNanos();
            for (int i = 0; i < watched.size(); i++) {
                watched.get(i).checkTimeout(timeoutsCheckedNanos);
            }
        }
        if (++tick % TRIM_TICKS == 0) {
            pool.trim();
        }
        // If the stopped hosts hold few buffers, the shortage has another cause, such as a hung disk.
        if (pool.onTick(STOPPED_TICKS) && stoppedPages >= pool.pageCount() / 8) {
            watched.stream()
                    .filter(Transfers::hasStopped)
                    .toList()
                    .forEach(transfers -> transfers.queue.failController(DisconnectReason.ERROR, STOPPED));
        }
    }
}
