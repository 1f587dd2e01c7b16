package io.nvmf4j.interop.host;

import java.net.URI;

class TcpDeviceTest extends ServedDeviceContract {
    @Override
    protected URI listener() {
        return Fixtures.LOOPBACK;
    }
}
