package io.nvmf4j.backends.file;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.UUID;
import java.util.function.IntSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A file in the state directory that tells the next run of a target whether this run may have lost unflushed writes,
 * even after a kill at any point. Thread-safe, and it may block.
 *
 * <p>Linux reports a failed sync only once, so each sync is recorded before it begins. The record is one line of fixed
 * length, which is overwritten in place. It needs no sync itself, because a reboot changes the cache identity anyway.
 */
final class SyncRecord {
    enum State {
        OPEN,
        SYNCING,
        /** Unflushed data may be lost. Only {@link #TRUNCATED} can follow. */
        FAILED,
        /** Flushed data is lost too. This state is final. */
        TRUNCATED,
        /** Every write was synced. */
        CLOSED;

        char letter() {
            return name().charAt(0);
        }
    }

    private static final System.Logger LOG = System.getLogger(SyncRecord.class.getName());
    private static final String PREFIX = "nvmf4j sync record 1 ";
    private static final String LINE_FORMAT = PREFIX + "%c size=%019d cache=%s mount=%s errors=%s truncations=%09d\n";
    private static final Pattern LINE = Pattern.compile(PREFIX
            + "(?<state>[OSFTC]) size=(?<size>[0-8]\\d{18}) cache=(?<cache>\\S{36})"
            + " mount=(?<mount>\\S{36}) errors=(?<errors>\\S{36}) truncations=(?<truncations>\\d{9})\n");
    private static final String FIRST_CACHE = new UUID(0, 0).toString();

    private final Path file;
    private final int fd;
    private final Errno errno = new Errno();
    private final MemorySegment line = Arena.ofAuto().allocate(256);
    private final String mountIdentity;
    private final String errorCounts;

    /** It changes with each run that cannot rule out a loss. */
    private String cache = FIRST_CACHE;

    private volatile int truncations;
    private int lineBytes;
    private boolean failed;
    private boolean ended;

    private SyncRecord(Path file, int fd, WritebackCheck writeback) {
        this.file = file;
        this.fd = fd;
        this.mountIdentity = digest(writeback.mountIdentity());
        this.errorCounts = digest(writeback.errorCounts());
    }

    /**
     * Reads the last run's record, decides whether writes may have been lost, and starts this run's record. The caller
     * must hold the storage's lock.
     *
     * @param foundBytes the size of the storage before anything extended it
     * @param sync syncs the storage, and returns 0 or a positive errno
     */
    static SyncRecord resume(Path directory, OpenFile storage, String identity, long foundBytes, IntSupplier sync)
            throws IOException {
        Path file = Files.createDirectories(directory).resolve(digest(Optional.of(identity)) + ".sync");
        String text = Files.exists(file) ? Files.readString(file, ISO_8859_1) : null;
        Files.newByteChannel(file, CREATE, WRITE).close();
        WritebackCheck writeback = new WritebackCheck(storage);
        int fd = Errno.check(FileOpener.open(file.toString(), Abi.O_RDWR), "cannot open " + file);
        SyncRecord record = new SyncRecord(file, fd, writeback);
        if (text != null) {
            Matcher last = LINE.matcher(text);
            Optional<String> possibleLoss;
            if (last.matches()) {
                record.cache = last.group("cache");
                possibleLoss = findTruncation(last, foundBytes);
                record.truncations = Integer.parseInt(last.group("truncations")) + (possibleLoss.isPresent() ? 1 : 0);
                if (possibleLoss.isEmpty()) {
                    // The checks consume the kernel's error reports, so a kill from here on must count as a loss.
                    record.write(PREFIX + State.FAILED.letter() + text.substring(last.end("state")));
                    possibleLoss = record.findPossibleLoss(last, writeback, sync);
                }
            } else {
                Libc.call("ftruncate", fd, 0);
                possibleLoss = Optional.of(file + " is damaged");
            }
            if (possibleLoss.isPresent()) {
                record.cache = UUID.randomUUID().toString();
                LOG.log(
                        Level.WARNING,
                        storage.name() + ": " + possibleLoss.get()
                                + ", so hosts that had unflushed writes are told of a lost cache");
            }
        }
        record.setSize(storage.sizeBytes());
        return record;
    }

    /** The suffix of the cache identity. It is empty until the first loss. */
    String cacheSuffix() {
        return cache.equals(FIRST_CACHE) ? "" : "/" + cache;
    }

    /** How often a run has found that the storage was truncated. It does not block. */
    int truncations() {
        return truncations;
    }

    /** Records the state, unless a loss is recorded already. It allocates nothing unless it fails. */
    synchronized void set(State state) {
        if (!ended && (!failed || state == State.TRUNCATED)) {
            line.set(ValueLayout.JAVA_BYTE, PREFIX.length(), (byte) state.letter());
            store();
            failed |= state == State.FAILED || state == State.TRUNCATED;
        }
    }

    synchronized void setSize(long sizeBytes) {
        boolean syncing = line.get(ValueLayout.JAVA_BYTE, PREFIX.length()) == State.SYNCING.letter();
        char state = syncing ? State.SYNCING.letter() : State.OPEN.letter();
        write(String.format(
                Locale.ROOT, LINE_FORMAT, state, sizeBytes, cache, mountIdentity, errorCounts, truncations));
    }

    synchronized void close() {
        ended = true;
        Libc.close(fd);
    }

    private static Optional<String> findTruncation(Matcher last, long foundBytes) {
        long servedBytes = Long.parseLong(last.group("size"));
        if (foundBytes < servedBytes) {
            return Optional.of("it was found with " + foundBytes + " bytes but was last served with " + servedBytes
                    + ", and what lay beyond is lost");
        }
        return last.group("state").charAt(0) == State.TRUNCATED.letter()
                ? Optional.of("it was truncated while it was last served")
                : Optional.empty();
    }

    private Optional<String> findPossibleLoss(Matcher last, WritebackCheck writeback, IntSupplier sync) {
        char state = last.group("state").charAt(0);
        if (state == State.CLOSED.letter()) {
            return Optional.empty();
        } else if (state == State.FAILED.letter()) {
            return Optional.of("the last run could not keep its data");
        } else if (!last.group("mount").equals(mountIdentity)) {
            return Optional.of("its filesystem may have been mounted again since the last run");
        } else if (state == State.OPEN.letter()) {
            return writeback.showsNoFailedWriteback()
                    ? Optional.empty()
                    : Optional.of("its filesystem has failed to write some data");
        }
        boolean confirmed = last.group("errors").equals(errorCounts) && writeback.confirmsSync(sync);
        return confirmed
                ? Optional.empty()
                : Optional.of("the last run ended during a sync, and nothing shows that it succeeded");
    }

    private synchronized void write(String text) {
        if (!ended && !failed) {
            line.setString(0, text, ISO_8859_1);
            lineBytes = text.length();
            store();
        }
    }

    /** A record that cannot be written is emptied, which works on a full disk. The next run counts that as a loss. */
    private void store() {
        long result = Posix.pwrite(errno, fd, line.address(), lineBytes, 0);
        if (result != lineBytes) {
            ended = true;
            boolean emptied = Libc.call("ftruncate", fd, 0) == 0;
            LOG.log(
                    emptied ? Level.WARNING : Level.ERROR,
                    "cannot write " + file + " (" + Errno.describe(result < 0 ? (int) -result : Errno.ENOSPC) + "): "
                            + (emptied
                                    ? "the next start will report a lost cache. Make room there"
                                    : "empty it before the next start, or hosts may not learn that writes were lost"));
        }
    }

    /** An unknown value gets a random digest, so that it matches no other. */
    private static String digest(Optional<String> text) {
        return text.map(known -> UUID.nameUUIDFromBytes(known.getBytes(UTF_8)))
                .orElseGet(UUID::randomUUID)
                .toString();
    }
}
