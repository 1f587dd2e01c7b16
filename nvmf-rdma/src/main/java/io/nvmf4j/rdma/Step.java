package io.nvmf4j.rdma;

import java.io.IOException;

/** Set-up or teardown that may block and fail. */
@FunctionalInterface
interface Step {
    void run() throws IOException;
}
