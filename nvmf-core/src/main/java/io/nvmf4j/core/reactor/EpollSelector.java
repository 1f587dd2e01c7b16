package io.nvmf4j.core.reactor;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** A selector on epoll, which works where containers block io_uring. */
public final class EpollSelector implements Selector {
    private static final int IN = 0x1;
    private static final int OUT = 0x4;
    private static final int ERROR_OR_HANG_UP = 0x18;
    private static final int EDGE = 1 << 31;
    private static final int ADD = 1;
    private static final int DELETE = 2;
    private static final int MODIFY = 3;
    private static final int MAX_EVENTS = 256;
    private static final int CLOSED = Integer.MIN_VALUE;

    /** struct epoll_event is packed only on x86-64. */
    private static final int DATA_OFFSET = Architecture.select(4, 8);

    private static final int EVENT_BYTES = DATA_OFFSET + 8;
    private static final MemorySegment ONE = Arena.global().allocateFrom(JAVA_LONG, 1);

    private final Errno errno = new Errno();
    private final MemorySegment events = Arena.ofAuto().allocate((long) EVENT_BYTES * MAX_EVENTS, 8);
    private final MemorySegment change = Arena.ofAuto().allocate(EVENT_BYTES, 8);
    private final int epoll;
    private final int wakeFd;

    /**
     * How many threads are in {@link #wake}, plus {@link #CLOSED} once closed. Closing waits for them, so that none
     * writes to a descriptor number that has been reused.
     */
    private final AtomicInteger wakers = new AtomicInteger();

    private @Nullable FdWatch[] watches = new FdWatch[64];
    private int readyCount;

    public EpollSelector() throws IOException {
        epoll = Errno.check(Libc.call("epoll_create1", Libc.O_CLOEXEC), "cannot create an epoll instance");
        wakeFd = Libc.eventfd(0, Libc.O_CLOEXEC | Libc.O_NONBLOCK);
        // The eventfd is edge-triggered, so every write is an event and its counter never has to be read.
        int result = wakeFd < 0 ? wakeFd : control(ADD, wakeFd, IN | EDGE);
        if (result < 0) {
            close();
            Errno.check(result, "cannot create a wake-up descriptor");
        }
    }

    @Override
    public Watch watch(int fd, Ready handler) throws IOException {
        Errno.check(control(ADD, fd, IN), "cannot watch a descriptor");
        if (fd >= watches.length) {
            watches = Arrays.copyOf(watches, 2 * fd);
        }
        FdWatch watch = new FdWatch(fd, handler);
        watches[fd] = watch;
        return watch;
    }

    @Override
    public int await(long timeoutNanos) {
        int millis = (int) Math.min(Math.ceilDiv(timeoutNanos, 1_000_000), Integer.MAX_VALUE);
        readyCount = Math.max(Libc.epollWait(epoll, events.address(), MAX_EVENTS, millis), 0);
        return readyCount;
    }

    @Override
    public void dispatch() {
        for (int i = 0; i < readyCount; i++) {
            int ready = events.get(JAVA_INT, (long) i * EVENT_BYTES);
            int fd = events.get(JAVA_INT, (long) i * EVENT_BYTES + DATA_OFFSET);
            FdWatch watch = fd < watches.length ? watches[fd] : null;
            if (watch != null) {
                watch.handler.onReady((ready & (IN | ERROR_OR_HANG_UP)) != 0, (ready & (OUT | ERROR_OR_HANG_UP)) != 0);
            }
        }
    }

    @Override
    public void wake() {
        if (wakers.getAndIncrement() >= 0) {
            Libc.write(wakeFd, ONE.address(), Long.BYTES);
        }
        wakers.decrementAndGet();
    }

    @Override
    public int fd() {
        return epoll;
    }

    @Override
    public void close() {
        while (!wakers.compareAndSet(0, CLOSED)) {
            if (wakers.get() < 0) {
                return;
            }
            Thread.yield();
        }
        Libc.close(wakeFd);
        Libc.close(epoll);
    }

    private int control(int operation, int fd, int mask) {
        change.set(JAVA_INT, 0, mask);
        change.set(JAVA_INT, DATA_OFFSET, fd);
        return Libc.epollCtl(errno, epoll, operation, fd, change.address());
    }

    private final class FdWatch implements Watch {
        private final int fd;
        private final Ready handler;
        private int mask = IN;

        FdWatch(int fd, Ready handler) {
            this.fd = fd;
            this.handler = handler;
        }

        @Override
        public void interest(boolean read, boolean write) {
            int wanted = (read ? IN : 0) | (write ? OUT : 0);
            if (wanted != mask && watches[fd] == this) {
                int result = control(wanted == 0 ? DELETE : mask == 0 ? ADD : MODIFY, fd, wanted);
                if (result < 0 && wanted != 0) {
                    throw new IllegalStateException("epoll_ctl: " + Errno.describe(-result));
                }
                mask = wanted;
            }
        }

        @Override
        public void cancel() {
            interest(false, false);
            if (watches[fd] == this) {
                watches[fd] = null;
            }
        }
    }
}
