package io.nvmf4j.target.internal.queue;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.OnBench;
import java.io.IOException;
import java.time.Duration;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** An exception costs at most one controller. The fixture then checks that no buffer leaked, and that the target stops. */
class InternalErrorsTest extends OnBench {
    private static final Logger LOG = Logger.getLogger(TargetListener.class.getPackageName());

    private FakeHost host;

    @BeforeEach
    void serve() throws IOException {
        bench.serve(disk);
        host = host().ready();
    }

    @AfterEach
    void othersAreStillServed() {
        LOG.setFilter(null);
        disk.errno = 0;
        FakeHost other = host().ready();
        assertThat(other.write(0, 1, 'B').status()).isZero();
        assertThat(compareAndWrite(other, 'B').status()).isZero();
    }

    private static FakeQueue.Call compareAndWrite(FakeHost sender, int expected) {
        sender.io.send(
                Io.blocks(new Command(), Opcode.COMPARE, 1, 0, 1, false).fuse(Command.FUSE_FIRST),
                FakeHost.filled(1, expected));
        return sender.io.send(
                Io.blocks(new Command(), Opcode.WRITE, 1, 0, 1, true).fuse(Command.FUSE_SECOND),
                FakeHost.filled(1, 'C'));
    }

    private static void throwOnLogging(String words) {
        LOG.setFilter(line -> {
            if (line.getMessage().contains(words)) {
                throw new OutOfMemoryError("expected by this test");
            }
            return true;
        });
    }

    private void assertEnded(FakeHost victim) {
        assertThat(victim.admin.destroyed).isTrue();
        assertThat(victim.io.destroyed).isTrue();
    }

    @Test
    void whileAFailedWriteIsHandled() {
        disk.errno = Errno.ENOSPC;
        disk.nextInquiryThrows = true;

        host.io.send(Io.blocks(new Command(), Opcode.WRITE, 1, 0, 1, true), FakeHost.filled(1, 1));

        assertEnded(host);
    }

    @Test
    void whileACompareAndWriteHoldsItsBlock() {
        disk.stalls = true;
        compareAndWrite(host, 0);
        host.io.throwing = true;

        disk.resume();
        bench.settle();

        assertEnded(host);
    }

    @Test
    void whenACommandThatWaitedGetsItsBuffer() {
        disk.stalls = true;
        IntStream.range(0, 12).forEach(_ -> host.write(0, 2048, 1));
        host.io.throwing = true;

        disk.resume();
        bench.settle();

        assertEnded(host);
    }

    @Test
    void inABackendsSubmitItFailsOnlyTheCommand() {
        disk.nextSubmitThrows = true;

        assertThat(host.write(0, 1, 1).status()).isNotZero();
        assertThat(host.write(0, 1, 1).status()).isZero();
    }

    @Test
    void whileAConnectIsDecided() {
        throwOnLogging(" connected");
        FakeHost late = host();

        late.connectAdmin();

        assertThat(late.admin.destroyed).isTrue();
    }

    @Test
    void inTheKeepAliveTimer() {
        FakeHost silent = hostWithKeepAlive(1000);
        throwOnLogging(" left: ");

        bench.elapse(Duration.ofSeconds(2));

        assertEnded(silent);
    }
}
