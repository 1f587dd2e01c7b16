package io.nvmf4j.backends.rbd;

import static io.nvmf4j.backends.rbd.RadosClient.check;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.backends.generated.rbd_config_option_t;
import io.nvmf4j.backends.generated.rbd_image_watcher_t;
import io.nvmf4j.core.os.Errno;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.ToIntBiFunction;
import java.util.stream.IntStream;

/** An open image with its own librados client. One thread at a time owns it, and every method may block. */
final class RbdImage implements AutoCloseable {
    /** The holder of a lock that librbd does not manage, such as one from {@code rbd lock add}. */
    static final String UNKNOWN_HOLDER = "a client outside librbd";

    private static final int MAX_ID_BYTES = 128;
    private static final int MAX_LISTED = 1024;

    /** The image's id in its pool, and an identity that is unique among all clusters and never changes. */
    record Id(String image, String identity) {
        /** The name of the image's header object. */
        String header() {
            return "rbd_header." + image;
        }
    }

    final RadosClient rados;
    final MemorySegment handle;
    final RbdOptions options;

    private RbdImage(RbdOptions options, RadosClient rados, MemorySegment handle) {
        this.options = options;
        this.rados = rados;
        this.handle = handle;
    }

    /** Opens the image that has the name now, read-only, to examine it. */
    static RbdImage find(RbdOptions options) throws IOException {
        return open(options, RadosClient.connect(options, true), options.name().image(), false);
    }

    /** Opens an image by its id, whatever its name is now. It never opens a later image with the same name. */
    static RbdImage reopen(RbdOptions options, Id id, boolean withTimeouts) throws IOException {
        RbdImage image = open(options, RadosClient.connect(options, withTimeouts), id.image(), true);
        try {
            if (!image.id().equals(id)) {
                throw new IOException("its name now leads to other data: remove the namespace, and add it again");
            }
            image.requireServable();
            return image;
        } catch (IOException | RuntimeException e) {
            image.close();
            throw e;
        }
    }

    private static RbdImage open(RbdOptions options, RadosClient rados, String key, boolean byId) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(ADDRESS);
            String name = options.name().snapshot();
            MemorySegment snapshot = name.isEmpty() ? MemorySegment.NULL : arena.allocateFrom(name);
            int result = byId
                    ? Librbd.rbd_open_by_id(rados.pool, arena.allocateFrom(key), out, snapshot)
                    : Librbd.rbd_open_read_only(rados.pool, arena.allocateFrom(key), out, snapshot);
            if (result == -Errno.ENOENT && byId) {
                throw new FileNotFoundException(
                        "it was removed: to serve a new one of that name, remove the namespace, and add it again");
            } else if (result == -Errno.ENOENT) {
                throw new FileNotFoundException("it does not exist: check the name, or make it with 'rbd "
                        + (name.isEmpty() ? "create'" : "snap create'"));
            }
            check(result, "open it");
            return new RbdImage(options, rados, out.get(ADDRESS, 0));
        } catch (IOException | RuntimeException e) {
            rados.close();
            throw e;
        }
    }

    Id id() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment text = arena.allocate(MAX_ID_BYTES);
            check(Librbd.rbd_get_id(handle, text, MAX_ID_BYTES), "read its id, which only format 2 has");
            String identity =
                    "rbd:" + rados.poolIdentity() + "/" + options.name().namespace() + "/" + text.getString(0);
            if (!options.name().snapshot().isEmpty()) {
                identity += "@" + snapshotId();
            }
            return new Id(text.getString(0), identity);
        }
    }

    long snapshotId() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment name = arena.allocateFrom(options.name().snapshot());
            return query("find the snapshot", (image, out) -> Librbd.rbd_snap_get_id(image, name, out));
        }
    }

    /** Calls a function of librbd that takes the image and stores a 64-bit number, and returns that number. */
    long query(String attempt, ToIntBiFunction<MemorySegment, MemorySegment> function) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            check(function.applyAsInt(handle, out), attempt);
            return out.get(JAVA_LONG, 0);
        }
    }

    /** Throws if serving the image could lose data. */
    void requireServable() throws IOException {
        if (!options.readOnly() && !has(Librbd.RBD_FEATURE_EXCLUSIVE_LOCK())) {
            throw new IOException("it lacks the feature exclusive-lock, which fences targets: add it with"
                    + " 'rbd feature enable', or serve it read-only");
        }
        if (options.readOnly() && options.name().snapshot().isEmpty() && has(Librbd.RBD_FEATURE_JOURNALING())) {
            throw new IOException("with the feature journaling, a reader would take its lock: serve a snapshot");
        }
        requireForced(RadosClient.FORCED.keySet());
    }

    /**
     * librbd starts the persistent cache when it takes the lock, with the settings of that moment, so this is checked
     * again before each takeover. The ordinary cache starts only when the image is opened.
     */
    void requireNoPersistentCache() throws IOException {
        requireForced(Set.of("rbd_persistent_cache_mode"));
    }

    private void requireForced(Set<String> keys) throws IOException {
        for (Map.Entry<String, String> override : overrides().entrySet()) {
            String needed = RadosClient.FORCED.get(override.getKey());
            if (keys.contains(override.getKey()) && !override.getValue().equals(needed)) {
                throw new IOException("it or its pool overrides " + override.getKey() + ", which must be " + needed
                        + ": use 'rbd config image remove' or 'rbd config pool remove'");
            }
        }
    }

    private boolean has(long feature) throws IOException {
        return (query("read its features", Librbd::rbd_get_features) & feature) != 0;
    }

    /** The settings that are stored with the image or its pool. They override the client's own. */
    private Map<String, String> overrides() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment list = rbd_config_option_t.allocateArray(MAX_LISTED, arena);
            MemorySegment count = arena.allocateFrom(JAVA_INT, MAX_LISTED);
            check(Librbd.rbd_config_image_list(handle, list, count), "read its settings");
            Map<String, String> found = new HashMap<>();
            for (int i = 0; i < count.get(JAVA_INT, 0); i++) {
                MemorySegment option = rbd_config_option_t.asSlice(list, i);
                if (rbd_config_option_t.source(option) != Librbd.RBD_CONFIG_SOURCE_CONFIG()) {
                    found.put(
                            RadosClient.text(rbd_config_option_t.name(option)),
                            RadosClient.text(rbd_config_option_t.value(option)));
                }
            }
            Librbd.rbd_config_image_list_cleanup(list, count.get(JAVA_INT, 0));
            return found;
        }
    }

    /** The size in whole blocks. librbd asks the cluster only after it has been notified of a change. */
    long sizeBytes() throws IOException {
        return query("read its size", Librbd::rbd_get_size) & -options.blockSize();
    }

    /** The client that holds the lock does the resize on this client's behalf. */
    void extend(long sizeBytes) throws IOException {
        check(Librbd.rbd_resize2(handle, sizeBytes, false, RbdAio.ignoreProgress(), MemorySegment.NULL), "extend it");
    }

    void setEventFd(int eventFd) throws IOException {
        check(Librbd.rbd_set_image_notification(handle, eventFd, Librbd.EVENT_TYPE_EVENTFD()), "set its eventfd");
    }

    /** The address of the client that holds the lock, or empty. */
    String lockHolder() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment holder = arena.allocate(ADDRESS);
            int result = Librbd.rbd_lock_get_owners(
                    handle, arena.allocate(JAVA_INT), holder, arena.allocateFrom(JAVA_LONG, 1));
            if (result == -Errno.ENOENT || result == -Errno.EBUSY) {
                return result == -Errno.ENOENT ? "" : UNKNOWN_HOLDER;
            }
            check(result, "read its lock");
            String address = RadosClient.text(holder.get(ADDRESS, 0));
            Librbd.rbd_lock_get_owners_cleanup(holder, 1);
            return address;
        }
    }

    /** Whether the client at this address watches the image, which is how Ceph knows that it is alive. */
    boolean isWatchedBy(String address) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment list = rbd_image_watcher_t.allocateArray(MAX_LISTED, arena);
            MemorySegment count = arena.allocateFrom(JAVA_LONG, MAX_LISTED);
            check(Librbd.rbd_watchers_list(handle, list, count), "list its watchers");
            boolean found = IntStream.range(0, (int) count.get(JAVA_LONG, 0))
                    .mapToObj(i -> RadosClient.text(rbd_image_watcher_t.addr(rbd_image_watcher_t.asSlice(list, i))))
                    .anyMatch(address::equals);
            Librbd.rbd_watchers_list_cleanup(list, count.get(JAVA_LONG, 0));
            return found;
        }
    }

    /**
     * Takes the exclusive lock, in the mode in which librbd does not hand it over on request. Returns false if another
     * target was faster. librbd blocklists a holder that no longer watches the image.
     */
    boolean tryLock() throws IOException {
        return succeeded(Librbd.rbd_lock_acquire(handle, Librbd.RBD_LOCK_MODE_EXCLUSIVE()), "take its lock");
    }

    /** Does nothing if the given client no longer holds the lock. */
    void breakLock(String holder) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = arena.allocateFrom(holder);
            succeeded(Librbd.rbd_lock_break(handle, Librbd.RBD_LOCK_MODE_EXCLUSIVE(), address), "break its lock");
        }
    }

    private static boolean succeeded(int result, String attempt) throws IOException {
        if (result == -Errno.EROFS || result == -Errno.EBUSY || result == -Errno.EAGAIN || result == -Errno.ENOENT) {
            return false;
        }
        check(result, attempt);
        return true;
    }

    void unlock() throws IOException {
        check(Librbd.rbd_lock_release(handle), "release its lock");
    }

    /** Closing releases the lock too. There is no cache, so an error here loses nothing. */
    @Override
    public void close() {
        Librbd.rbd_close(handle);
        rados.close();
    }
}
