package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;

/** For tests that tamper with the messages of one host, beside another that must not notice. */
abstract class WithBystander {
    static final int SGL_ADDRESS = 24;
    static final int SGL_LENGTH = 32;
    static final int SGL_KEY = 35;
    static final int SGL_TYPE = 39;
    static final int RESPONSE_ID = 12;

    @Parameter
    DeviceProfile device;

    Rig rig;
    TestHost bystander;
    TestHost host;

    @BeforeEach
    void connect() throws IOException {
        rig = new Rig(device);
        bystander = rig.connect(4);
        host = rig.connect(4);
    }

    @AfterEach
    void othersAreUnharmed() {
        bystander.submit(0, Opcode.READ, 4096);
        assertThat(bystander.statuses).containsExactly(Status.SUCCESS);
        rig.closeAndCheck();
    }

    void assertFailedAlone(int status) {
        rig.hostPair().tamper(Function.identity());
        host.submit(0, Opcode.WRITE, 512);
        assertThat(host.statuses).containsExactly(status | Status.DO_NOT_RETRY, Status.SUCCESS);
    }

    static Function<byte[], byte[]> edit(Consumer<MemorySegment> change) {
        return message -> {
            change.accept(MemorySegment.ofArray(message));
            return message;
        };
    }
}
