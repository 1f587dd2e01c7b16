package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.rbd.ResultVerifier.Check;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Handoff;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.locks.LockSupport;

/**
 * Runs a {@link ResultVerifier}'s checks for the reactors, which must not block. Thread-safe.
 *
 * <p>Each kind of check has its own thread, so that writes never wait behind a round trip to an OSD. A thread makes one
 * check for all the calls that have ended by then. Those calls still count as users of the image, so it stays open.
 */
final class VerifierThreads {
    private static final System.Logger LOG = System.getLogger(VerifierThreads.class.getPackageName());

    final ResultVerifier verifier;

    private final CheckThread size = new CheckThread(Check.SIZE);
    private final CheckThread cluster = new CheckThread(Check.CLUSTER);
    private volatile boolean stopped;

    VerifierThreads(ResultVerifier verifier) {
        this.verifier = verifier;
    }

    void start() {
        size.thread.start();
        cluster.thread.start();
    }

    /** Returns an ended call to its channel: at once if it needs no check, and with an error if its check fails. */
    void onEnded(RbdCall call, long result) {
        call.result = result;
        switch (result < 0 ? Check.NONE : verifier.checkAfter(call.operation, result, call.buffer)) {
            case NONE -> call.channel.onCallEnded(call, result);
            case SIZE -> size.offer(call);
            case CLUSTER -> cluster.offer(call);
        }
    }

    /** Call it once no call uses the image. */
    void stop() {
        stopped = true;
        LockSupport.unpark(size.thread);
        LockSupport.unpark(cluster.thread);
    }

    private final class CheckThread {
        final Thread thread =
                Thread.ofPlatform().name("nvmf4j-rbd-verify").daemon().unstarted(this::run);

        private final Check check;
        private final Handoff<RbdCall> arrived = new Handoff<>();
        private final Handoff<RbdCall> batch = new Handoff<>();
        private final MemorySegment scratch = ResultVerifier.newScratch(Arena.ofAuto());

        CheckThread(Check check) {
            this.check = check;
        }

        void offer(RbdCall call) {
            arrived.offer(call);
            LockSupport.unpark(thread);
        }

        private void run() {
            while (!stopped) {
                try {
                    if (!checkBatch()) {
                        LockSupport.park(this);
                    }
                } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                    LOG.log(Level.ERROR, "cannot verify a call on a Ceph image", e);
                }
            }
        }

        private boolean checkBatch() {
            boolean any = false;
            for (RbdCall call; (call = arrived.poll()) != null; any = true) {
                batch.offer(call);
            }
            long validBytes = -Errno.EIO;
            try {
                if (any) {
                    validBytes = verifier.runCheck(check, scratch);
                }
            } finally {
                for (RbdCall call; (call = batch.poll()) != null; ) {
                    long error = ResultVerifier.errorOf(validBytes, call.offsetBytes + call.lengthBytes);
                    call.channel.onCallEnded(call, error < 0 ? error : call.result);
                }
            }
            return any;
        }
    }
}
