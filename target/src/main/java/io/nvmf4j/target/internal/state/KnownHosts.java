package io.nvmf4j.target.internal.state;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.internal.spec.DerivedIds;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The hosts that may still have disks of one subsystem attached, each with the last {@link NsidHistory} generation that
 * it has seen. Linux resumes I/O on a new controller before it rescans the namespaces, so these records must outlast
 * both a controller and a restart. The control reactor owns it.
 */
public final class KnownHosts {
    /** Beyond this number, the record that has been unchanged the longest is dropped. */
    static final int MAX_RECORDS = 1 << 16;

    private static final Pattern NAME = Pattern.compile("([-0-9a-f]{36})_([-0-9a-f]{36})_(\\d{1,18})");

    /** One path of one host. Linux keeps a disk while any path has it, so each path must see the disk removed. */
    public record Key(String host, String path) {
        public static Key of(String hostNqn, UUID hostId, TransportType transport, Acceptor.Request origin) {
            InetSocketAddress local = origin.local();
            UUID path = DerivedIds.of(
                    transport.name(),
                    origin.remote().getAddress().getHostAddress(),
                    local.getAddress().getHostAddress(),
                    Integer.toString(local.getPort()));
            return new Key(DerivedIds.of(hostNqn, hostId.toString()).toString(), path.toString());
        }

        String fileName(long generation) {
            return host + "_" + path + "_" + generation;
        }
    }

    private static final class Known {
        final long generation;
        /** Completes once the file is durable, or has failed or taken too long. */
        final CompletableFuture<Void> stored;
        /** How many controllers in a row were shown a change and ended without rescanning. */
        int unfinishedScans;

        Known(long generation, CompletableFuture<Void> stored) {
            this.generation = generation;
            this.stored = stored;
        }
    }

    private final KnownHostFiles files;
    private final Map<Key, Known> records = new LinkedHashMap<>();
    private final Map<String, List<Key>> keysByHost = new HashMap<>();
    private long highestLoaded;

    KnownHosts(KnownHostFiles files) {
        this.files = files;
    }

    /** It blocks. */
    static KnownHosts load(KnownHostFiles files) throws IOException {
        KnownHosts hosts = new KnownHosts(files);
        files.list().stream()
                .map(NAME::matcher)
                .filter(Matcher::matches)
                .forEach(name -> hosts.onLoaded(new Key(name.group(1), name.group(2)), Long.parseLong(name.group(3))));
        return hosts;
    }

    /** A crash can leave a path's old file beside its new one. */
    private void onLoaded(Key key, long generation) {
        highestLoaded = Math.max(highestLoaded, generation);
        Known other = records.get(key);
        if (other != null && other.generation > generation) {
            files.delete(key.fileName(generation));
        } else {
            drop(key);
            add(key, new Known(generation, Futures.done()));
        }
    }

    public boolean isEmpty() {
        return records.isEmpty();
    }

    /** Later generations must be above this, even if the history was deleted. */
    long highestLoaded() {
        return highestLoaded;
    }

    /**
     * The generation that this path has seen, or {@link Long#MAX_VALUE} if its host has no disk. A new path may be an
     * old one from another address, so it gets the lowest generation of its host's paths.
     */
    public long generationSeen(Key key) {
        List<Key> keys = records.containsKey(key) ? List.of(key) : keysByHost.getOrDefault(key.host, List.of());
        return keys.stream()
                .map(records::get)
                .mapToLong(known -> known.generation)
                .min()
                .orElse(Long.MAX_VALUE);
    }

    /** The other paths of this path's host that have not seen this generation. */
    public List<Key> othersBehind(Key key, long generation) {
        return keysByHost.getOrDefault(key.host, List.of()).stream()
                .filter(other -> !other.equals(key) && generationSeen(other) < generation)
                .toList();
    }

    /** Records that this path has disks attached, and has seen every change of disk up to this generation. */
    public CompletableFuture<Void> put(Key key, long generation) {
        Known known = records.get(key);
        if (known != null && known.generation == generation) {
            return known.stored;
        }
        drop(key);
        if (records.size() >= MAX_RECORDS) {
            drop(records.keySet().iterator().next());
        }
        files.create(key.fileName(generation));
        CompletableFuture<Void> stored = files.commit();
        add(key, new Known(generation, stored));
        return stored;
    }

    /** Counts a controller that saw a change and ended without rescanning. Returns how many in a row have. */
    public int countUnfinishedScan(Key key) {
        Known known = records.get(key);
        return known == null ? 0 : ++known.unfinishedScans;
    }

    public void forget(Key key) {
        drop(key);
        var _ = files.commit();
    }

    /** Completes when what has changed so far is written. */
    public CompletableFuture<Void> written() {
        return files.commit();
    }

    private void add(Key key, Known known) {
        records.put(key, known);
        keysByHost.computeIfAbsent(key.host, _ -> new ArrayList<>()).add(key);
    }

    private void drop(Key key) {
        Known known = records.remove(key);
        if (known != null) {
            files.delete(key.fileName(known.generation));
            keysByHost.computeIfPresent(key.host, (_, keys) -> keys.remove(key) && keys.isEmpty() ? null : keys);
        }
    }
}
