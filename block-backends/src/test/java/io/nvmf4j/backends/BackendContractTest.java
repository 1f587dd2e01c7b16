package io.nvmf4j.backends;

import io.nvmf4j.backends.testkit.ArrayBackend;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;

@ParameterizedClass
@CsvSource({
    "memory,,4096",
    "memory,,512",
    "null,,4096",
    "user,,4096",
    "user,,512",
    "disk,IO_URING,4096",
    "disk,IO_URING,512",
    "disk,LIBAIO,4096",
    "disk,FILE,4096",
    "disk,FILE,512",
    "tmpfs,IO_URING,4096",
    "tmpfs,LIBAIO,4096",
    "tmpfs,LIBAIO,512",
    "tmpfs,FILE,4096"
})
final class BackendContractTest extends BackendContract {
    @TempDir(factory = Scratch.OnDisk.class)
    Path disk;

    @TempDir(factory = Scratch.InMemory.class)
    Path tmpfs;

    private final String kind;
    private final Engine engine;

    BackendContractTest(String kind, Engine engine, int block) {
        super(block);
        this.kind = kind;
        this.engine = engine;
    }

    @Override
    protected Backend open() throws IOException {
        return switch (kind) {
            case "memory" -> Backends.memory(SIZE, block);
            case "null" -> Backends.nullDevice(SIZE, block);
            case "user" -> new ArrayBackend(SIZE, block);
            default ->
                Backends.file((kind.equals("disk") ? disk : tmpfs).resolve("image"))
                        .createWithSize(SIZE)
                        .blockSize(block)
                        .engine(engine)
                        .open();
        };
    }

    @Override
    protected byte[] kept(byte[] written) {
        return kind.equals("null") ? new byte[written.length] : written;
    }
}
