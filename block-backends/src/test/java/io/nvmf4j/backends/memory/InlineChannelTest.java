package io.nvmf4j.backends.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Rig;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import org.junit.jupiter.api.Test;

final class InlineChannelTest {
    @Test
    void aRequestThatThrowsFailsAlone() throws IOException {
        try (Backend backend = Backends.nullDevice(4096);
                Rig rig = new Rig(backend)) {
            BackendChannel channel = new InlineChannel(rig.reactor) {
                @Override
                int run(BackendRequest request) {
                    if (request.operation == Operation.DISCARD) {
                        throw new OutOfMemoryError("on purpose");
                    }
                    return 0;
                }
            }.start();
            Rig.Request throwing = rig.request(Operation.DISCARD, 0, 4096, 0);
            Rig.Request next = rig.request(Operation.FLUSH, 0, 0, 0);
            channel.submit(throwing);
            channel.submit(next);

            assertThat(rig.await(next)).isZero();
            assertThat(throwing.errno).isEqualTo(Errno.EIO);
            assertThat(throwing.completions).isOne();
        }
    }
}
