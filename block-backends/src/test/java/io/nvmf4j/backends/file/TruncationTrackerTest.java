package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The filesystems on which a file's mapped last page shows a truncation. */
class TruncationTrackerTest {
    private static final int SIZE = 1 << 20;

    /** On ntfs3, a punched hole drops a mapped page just as this truncation does. */
    @ParameterizedTest
    @CsvSource({"0xef53, true", "0x7366746e, false"})
    void aDroppedPageCountsOnlyWhereADiscardKeepsIt(long filesystemType, boolean counts, @TempDir Path directory)
            throws IOException {
        Path file = Files.write(directory.resolve("disk"), new byte[SIZE]);
        Errno errno = new Errno();
        int fd = Errno.check(FileOpener.open(file.toString(), Abi.O_RDWR), "cannot open " + file);
        Stat stat = new Stat(Abi.S_IFREG, 1, "", "0:1", "0:0", 0, filesystemType, 0);
        TruncationTracker truncation =
                new TruncationTracker(new OpenFile("disk", fd, stat, new AtomicLong(SIZE), 512, false, false));
        try {
            Libc.call("ftruncate", fd, SIZE / 2);
            Libc.call("ftruncate", fd, SIZE);
            assertThat(truncation.check(errno)).isEqualTo(counts);

            Libc.call("ftruncate", fd, SIZE / 2);
            assertThat(truncation.check(errno)).isTrue();
        } finally {
            truncation.close();
            Libc.close(fd);
        }
    }
}
