package io.nvmf4j.interop.host;

import io.nvmf4j.initiator.Options;
import java.net.URI;

/** With both digests, and several queues so shallow that most commands wait for a slot. */
class TcpDigestDeviceTest extends ServedDeviceContract {
    @Override
    protected URI listener() {
        return Fixtures.LOOPBACK;
    }

    @Override
    protected Options options() {
        return Options.builder()
                .headerDigest(true)
                .dataDigest(true)
                .ioQueues(3)
                .queueSize(4)
                .polledQueues(2)
                .build();
    }
}
