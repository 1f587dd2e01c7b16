package io.nvmf4j.backends.rbd;

import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.backends.generated.Librados;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.os.Libraries;
import io.nvmf4j.proto.Text;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.ConnectException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.ToIntFunction;

/**
 * One librados client, connected to one pool. Ceph blocklists a whole client, so each image has its own. One thread at
 * a time owns it, and every method may block.
 */
final class RadosClient implements AutoCloseable {
    /** The errno that a blocklisted client gets: ESHUTDOWN. */
    static final int BLOCKLISTED = 108;

    /** Ceph's default is an hour. A target that was paused for longer than that could write again. */
    private static final int BLOCKLIST_SECONDS = (int) Duration.ofDays(365).toSeconds();

    /** The settings that data safety depends on. They override Ceph's configuration. */
    static final Map<String, String> FORCED = Map.of(
            "rbd_cache", "false",
            "rbd_persistent_cache_mode", "disabled",
            "rbd_read_from_replica_policy", "default",
            "rbd_clone_copy_on_read", "false",
            "rbd_non_blocking_aio", "true",
            "rbd_disable_zero_copy_writes", "true",
            "rbd_blocklist_on_break_lock", "true",
            "rbd_blocklist_expire_seconds", "0");

    private static final int FSID_BYTES = 40;

    private final RbdOptions options;
    private final MemorySegment client;
    private final long timeoutSeconds;
    MemorySegment pool = NULL;

    /** The same pool, opened so that heartbeats get through even when it is full. */
    private MemorySegment heartbeatPool = NULL;

    private RadosClient(RbdOptions options, MemorySegment client) {
        this.options = options;
        this.client = client;
        this.timeoutSeconds = Math.ceilDiv(options.gateway().peerTimeoutNanos, 1_000_000_000);
    }

    /**
     * @param withTimeouts whether calls on objects time out. Not for data, since a timed-out write may still take
     *     effect.
     */
    static RadosClient connect(RbdOptions options, boolean withTimeouts) throws IOException {
        if (Libraries.lookup("librbd.so.1").find("rbd_aio_write_zeroes").isEmpty()
                || Libraries.lookup("librados.so.2")
                        .find("rados_set_pool_full_try")
                        .isEmpty()) {
            throw new IOException("cannot load librbd.so.1 and librados.so.2 of Ceph 16 or later: install librbd1");
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(ADDRESS);
            check(Librados.rados_create(out, arena.allocateFrom(options.user())), "start a Ceph client");
            RadosClient rados = new RadosClient(options, out.get(ADDRESS, 0));
            try {
                rados.configure(arena, withTimeouts);
                rados.logIn();
                rados.pool = rados.openPool(arena);
                rados.heartbeatPool = rados.openPool(arena);
                Librados.rados_set_pool_full_try(rados.heartbeatPool);
                return rados;
            } catch (IOException | RuntimeException e) {
                rados.close();
                throw e;
            }
        }
    }

    private void configure(Arena arena, boolean withTimeouts) throws IOException {
        Path file = options.configFile();
        int result = Librados.rados_conf_read_file(client, file == null ? NULL : arena.allocateFrom(file.toString()));
        if (result < 0) {
            String name = file != null
                    ? file.toString()
                    : Objects.requireNonNullElse(System.getenv("CEPH_CONF"), "/etc/ceph/ceph.conf");
            throw new IOException("cannot read Ceph's configuration " + Text.quote(name) + " ("
                    + Errno.describe(-result) + "): correct that file, or name another");
        }
        check(Librados.rados_conf_parse_env(client, NULL), "read CEPH_ARGS");
        Map<String, String> settings = new HashMap<>(FORCED);
        settings.put("client_mount_timeout", Long.toString(timeoutSeconds));
        settings.put("rados_mon_op_timeout", Long.toString(timeoutSeconds));
        settings.put("rados_osd_op_timeout", withTimeouts ? Long.toString(timeoutSeconds) : "0");
        // Without back-off, an owner reconnects after an outage about as soon as its peers do.
        settings.put("mon_client_hunt_interval_max_multiple", "1");
        // With these throttles, heartbeats would wait behind stuck data. The channels already limit the I/O in flight.
        settings.put("objecter_inflight_ops", "0");
        settings.put("objecter_inflight_op_bytes", "0");
        Path keyring = options.keyring();
        if (keyring != null) {
            if (!Files.isReadable(keyring) || Files.isDirectory(keyring)) {
                throw new IOException("cannot read the keyring " + Text.quote(keyring.toString())
                        + ": check its path and its permissions");
            }
            settings.put("keyring", keyring.toString());
        }
        for (Map.Entry<String, String> setting : settings.entrySet()) {
            MemorySegment key = arena.allocateFrom(setting.getKey());
            MemorySegment value = arena.allocateFrom(setting.getValue());
            check(Librados.rados_conf_set(client, key, value), "set Ceph's " + setting.getKey());
        }
    }

    private void logIn() throws IOException {
        int result = Librados.rados_connect(client);
        String user = Text.quote("client." + options.user());
        switch (-result) {
            case Errno.EACCES, Errno.EPERM ->
                throw new IOException("the Ceph cluster refuses " + user + ": check the user and its keyring");
            case Errno.ENOENT, Errno.EINVAL, Errno.EIO ->
                throw new IOException("found no key for " + user + ", or no monitor's address ("
                        + Errno.describe(-result) + "): check the keyring, and mon_host in Ceph's configuration");
            default -> check(result, "reach a monitor");
        }
    }

    private MemorySegment openPool(Arena arena) throws IOException {
        MemorySegment out = arena.allocate(ADDRESS);
        ImageName name = options.name();
        int result = Librados.rados_ioctx_create(client, arena.allocateFrom(name.pool()), out);
        if (result == -Errno.ENOENT) {
            throw new FileNotFoundException(
                    "the Ceph cluster has no pool " + Text.quote(name.pool()) + ": check the name, or create it");
        }
        check(result, "open the pool " + Text.quote(name.pool()));
        Librados.rados_ioctx_set_namespace(out.get(ADDRESS, 0), arena.allocateFrom(name.namespace()));
        return out.get(ADDRESS, 0);
    }

    /** Throws for a negative result. */
    static void check(long result, String attempt) throws IOException {
        if (result >= 0) {
            return;
        }
        String failed = "cannot " + attempt + ": ";
        throw switch ((int) -result) {
            case Errno.ETIMEDOUT ->
                new ConnectException(failed + "the Ceph cluster does not answer; see 'ceph status'");
            case Errno.EACCES, Errno.EPERM ->
                new IOException(failed + "Ceph does not permit it; give the user 'profile rbd' on monitors and OSDs");
            case BLOCKLISTED -> new IOException(failed + "Ceph has blocklisted this target's client");
            default -> new IOException(failed + Errno.describe((int) -result));
        };
    }

    /** Makes a native call with an arena for its arguments, and throws for a negative result. */
    private static void call(String attempt, ToIntFunction<Arena> function) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            check(function.applyAsInt(arena), attempt);
        }
    }

    static String text(MemorySegment pointer) {
        return Libc.MEMORY.getString(pointer.address());
    }

    /** Identifies the pool among all clusters, for as long as it exists. */
    String poolIdentity() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment fsid = arena.allocate(FSID_BYTES);
            check(Librados.rados_cluster_fsid(client, fsid, FSID_BYTES), "read the cluster's id");
            return fsid.getString(0) + "/" + Librados.rados_ioctx_get_id(pool);
        }
    }

    /** This client's address, as it appears in locks and in the blocklist. */
    String address() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(ADDRESS);
            check(Librados.rados_getaddrs(client, out), "read the client's address");
            String address = text(out.get(ADDRESS, 0));
            RbdAio.free(out.get(ADDRESS, 0).address());
            return address;
        }
    }

    /** Builds the monitor command itself, because that of librados 16 is refused for any expiry but the default. */
    void blocklist(String address) throws IOException {
        String attempt = "blocklist " + Text.quote(address);
        check(address.matches("[\\w.:\\[\\]]+/\\d+") ? 0 : -Errno.EINVAL, attempt);
        String command = "{\"prefix\": \"osd blocklist\", \"blocklistop\": \"add\", \"addr\": \"" + address
                + "\", \"expire\": " + BLOCKLIST_SECONDS + ".0}";
        call(attempt, arena -> {
            MemorySegment commands = arena.allocateFrom(ADDRESS, arena.allocateFrom(command));
            return Librados.rados_mon_command(client, commands, 1, arena.allocateFrom(""), 0, NULL, NULL, NULL, NULL);
        });
    }

    /**
     * Fetches the latest OSD map. Each later call carries its epoch, and an OSD runs the call only once it has that map
     * too. So an OSD that has served this client since then refuses every client that the map blocklists.
     */
    void awaitLatestMap() throws IOException {
        check(Librados.rados_wait_for_latest_osdmap(client), "get the latest OSD map");
    }

    void requireObject(String object) throws IOException {
        call("find the object " + object, arena -> Librados.rados_stat(pool, arena.allocateFrom(object), NULL, NULL));
    }

    void setAttribute(String object, String key, String value) throws IOException {
        call("write the object " + object, arena -> {
            MemorySegment bytes = arena.allocateFrom(JAVA_BYTE, value.getBytes(UTF_8));
            return Librados.rados_setxattr(
                    heartbeatPool, arena.allocateFrom(object), arena.allocateFrom(key), bytes, bytes.byteSize());
        });
    }

    void removeAttribute(String object, String key) throws IOException {
        call(
                "write the object " + object,
                arena -> Librados.rados_rmxattr(heartbeatPool, arena.allocateFrom(object), arena.allocateFrom(key)));
    }

    /** Removes an object without attributes. It fails if another client sets one meanwhile. */
    void removeIfNoAttributes(String object) throws IOException {
        if (attributes(object).isEmpty()) {
            MemorySegment operation = Librados.rados_create_write_op();
            try (Arena arena = Arena.ofConfined()) {
                Librados.rados_write_op_assert_version(operation, Librados.rados_get_last_version(heartbeatPool));
                Librados.rados_write_op_remove(operation);
                MemorySegment name = arena.allocateFrom(object);
                check(
                        Librados.rados_write_op_operate(operation, heartbeatPool, name, NULL, 0),
                        "remove the object " + object);
            } finally {
                Librados.rados_release_write_op(operation);
            }
        }
    }

    Map<String, String> attributes(String object) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment key = arena.allocate(ADDRESS);
            MemorySegment value = arena.allocate(ADDRESS);
            MemorySegment length = arena.allocate(JAVA_LONG);
            String attempt = "read the object " + object;
            check(Librados.rados_getxattrs(heartbeatPool, arena.allocateFrom(object), key), attempt);
            MemorySegment iterator = key.get(ADDRESS, 0);
            try {
                Map<String, String> all = new TreeMap<>();
                while (true) {
                    check(Librados.rados_getxattrs_next(iterator, key, value, length), attempt);
                    if (key.get(ADDRESS, 0).address() == 0) {
                        return all;
                    }
                    MemorySegment bytes = value.get(ADDRESS, 0).reinterpret(length.get(JAVA_LONG, 0));
                    all.put(text(key.get(ADDRESS, 0)), new String(bytes.toArray(JAVA_BYTE), UTF_8));
                }
            } finally {
                Librados.rados_getxattrs_end(iterator);
            }
        }
    }

    @Override
    public void close() {
        for (MemorySegment opened : new MemorySegment[] {pool, heartbeatPool}) {
            if (opened.address() != 0) {
                Librados.rados_ioctx_destroy(opened);
            }
        }
        Librados.rados_shutdown(client);
    }
}
