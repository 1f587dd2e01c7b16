package io.nvmf4j.backends.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import org.junit.jupiter.api.Test;

final class InlineChannelTest {
    @Test
    void aRequestThatThrowsFailsAlone() throws IOException {
        try (Backend backend = Backends.nullDevice(4096);
                TestReactor io = new TestReactor(backend)) {
            BackendChannel channel = new InlineChannel(io.reactor, request -> {
                if (request.operation == Operation.DISCARD) {
                    throw new OutOfMemoryError("on purpose");
                }
                return 0;
            });
            TestReactor.Request throwing = io.request(Operation.DISCARD, 0, 4096, 0);
            TestReactor.Request next = io.request(Operation.FLUSH, 0, 0, 0);
            channel.submit(throwing);
            channel.submit(next);

            assertThat(io.await(next)).isZero();
            assertThat(throwing.errno).isEqualTo(Errno.EIO);
            assertThat(throwing.completions).isOne();
        }
    }
}
