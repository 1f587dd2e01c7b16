package io.nvmf4j.benchmarks;

import java.nio.file.Path;

/** The storage that a target serves, described for nvmf4j and for SPDK. Blocks are 4 KiB. */
sealed interface Storage {
    int BLOCK_BYTES = 4096;
    int SIZE_MIB = 256;

    /** The argument of {@code nvmf4j serve}. */
    String backend();

    /** The SPDK call that creates the block device {@code disk}. */
    String bdev();

    record Null() implements Storage {
        @Override
        public String backend() {
            return "null:" + SIZE_MIB + "M";
        }

        @Override
        public String bdev() {
            return sized("bdev_null_create");
        }
    }

    record Memory() implements Storage {
        @Override
        public String backend() {
            return "mem:" + SIZE_MIB + "M";
        }

        @Override
        public String bdev() {
            return sized("bdev_malloc_create");
        }
    }

    record File(Path path) implements Storage {
        @Override
        public String backend() {
            return Shell.quote(path);
        }

        @Override
        public String bdev() {
            return """
                    {"method": "bdev_aio_create", "params": {"name": "disk", "filename": "%s", "block_size": %d}}""".formatted(path, BLOCK_BYTES);
        }
    }

    private static String sized(String method) {
        return """
                {"method": "%s", "params": {"name": "disk", "num_blocks": %d, "block_size": %d}}""".formatted(method, (SIZE_MIB << 20) / BLOCK_BYTES, BLOCK_BYTES);
    }
}
