package io.nvmf4j.backends.file;

import static io.nvmf4j.core.os.Libc.PAGE_BYTES;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Detects that a file was truncated, even if it has since got its length back. Any thread may ask, a reactor too.
 *
 * <p>It maps the file's last page privately, and stores a random canary in its copy of that page. Linux discards such a
 * copy when a truncation removes the page, but keeps it through writes and punched holes. Only system calls touch the
 * page, because a direct access beyond the end of the file would raise SIGBUS. A truncation within that page is not
 * detected.
 */
record TruncationDetector(long address, int canary) {
    /** Where the last page of a file of this size begins. */
    static long lastPage(long sizeBytes) {
        return (sizeBytes - 1) & -PAGE_BYTES;
    }

    static TruncationDetector map(int fd, long sizeBytes) throws IOException {
        long offsetBytes = lastPage(sizeBytes);
        long address = Libc.mmap(0, PAGE_BYTES, Abi.PROT_READ | Abi.PROT_WRITE, Abi.MAP_PRIVATE, fd, offsetBytes);
        Errno.check((int) Math.min(address, 0), "cannot map its last page");
        TruncationDetector detector =
                new TruncationDetector(address, ThreadLocalRandom.current().nextInt(1 << 24, Integer.MAX_VALUE));
        try {
            Libc.call("madvise", address, PAGE_BYTES, Abi.MADV_RANDOM); // No read-ahead.
            detector.storeCanary();
        } catch (IOException e) {
            detector.unmap();
            throw e;
        }
        // While a page of the file is cached, the kernel would try to invalidate the cache for each direct write.
        Libc.call("posix_fadvise", fd, offsetBytes, PAGE_BYTES, Abi.POSIX_FADV_DONTNEED);
        return detector;
    }

    boolean isTriggered() {
        return !Posix.holds(address, canary);
    }

    void unmap() {
        Libc.munmap(address, PAGE_BYTES);
    }

    /** Has the kernel store the canary, by reading an eventfd with that count into the page. */
    private void storeCanary() throws IOException {
        int source = Errno.check(Libc.eventfd(canary, Libc.O_CLOEXEC), "cannot make an eventfd");
        Libc.read(source, address, Long.BYTES);
        Libc.close(source);
        if (isTriggered()) {
            throw new IOException("cannot copy its last page");
        }
    }
}
