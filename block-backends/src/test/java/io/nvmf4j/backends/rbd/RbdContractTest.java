package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.BackendContract;
import java.io.IOException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("slow")
@ParameterizedClass
@ValueSource(ints = {4096, 512})
final class RbdContractTest extends BackendContract {
    RbdContractTest(int block) {
        super(block);
    }

    @Override
    protected Backend open() throws IOException {
        return Ceph.builder(Ceph.newImage(SIZE)).blockSize(block).open();
    }
}
