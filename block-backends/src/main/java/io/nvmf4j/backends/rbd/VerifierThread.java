package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.rbd.ResultVerifier.Question;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Handoff;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.locks.LockSupport;

/**
 * Asks one of the {@link ResultVerifier}'s questions for the reactors, which must not wait: once for all the calls that have ended
 * by then. Those calls still count as using the image, so it stays open.
 */
final class VerifierThread {
    private static final System.Logger LOG = System.getLogger(VerifierThread.class.getPackageName());

    private final ResultVerifier verifier;
    private final Question question;
    private final Handoff<RbdRequest> arrived = new Handoff<>();
    private final Handoff<RbdRequest> batch = new Handoff<>();
    private final MemorySegment scratch = ResultVerifier.newScratch(Arena.ofAuto());
    private final Thread thread =
            Thread.ofPlatform().name("nvmf4j-rbd-verify").daemon().unstarted(this::run);
    private volatile boolean stopped;

    VerifierThread(ResultVerifier verifier, Question question) {
        this.verifier = verifier;
        this.question = question;
    }

    void start() {
        thread.start();
    }

    /** From any thread. The flight goes back to its channel, with an error as its result if the answer is no. */
    void offer(RbdRequest flight) {
        arrived.offer(flight);
        LockSupport.unpark(thread);
    }

    /** Call it once no call uses the image. */
    void stop() {
        stopped = true;
        LockSupport.unpark(thread);
    }

    private void run() {
        while (!stopped) {
            try {
                if (!answerBatch()) {
                    LockSupport.park(this);
                }
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                LOG.log(Level.ERROR, "cannot verify a call on a Ceph image", e);
            }
        }
    }

    private boolean answerBatch() {
        boolean any = false;
        for (RbdRequest flight; (flight = arrived.poll()) != null; any = true) {
            batch.offer(flight);
        }
        long answer = -Errno.EIO;
        try {
            if (any) {
                answer = verifier.ask(question, scratch);
            }
        } finally {
            for (RbdRequest flight; (flight = batch.poll()) != null; ) {
                long verdict = ResultVerifier.verdict(answer, flight.offsetBytes + flight.lengthBytes);
                flight.channel.end(flight, verdict < 0 ? verdict : flight.result);
            }
        }
        return any;
    }
}
