package io.nvmf4j.target.internal.state;

import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.target.internal.spec.NamespaceFaults;
import io.nvmf4j.target.internal.spec.NamespaceIdentity;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The disk that each nsid of a subsystem served last, even if it serves none now. Immutable.
 *
 * <p>The subsystem's <em>generation</em> rises each time that an nsid is given to another disk. So one number says
 * which of those changes a host has seen.
 */
public record NsidHistory(SortedMap<Integer, Entry> entries) {
    static final NsidHistory EMPTY = new NsidHistory(new TreeMap<>());

    private static final UUID NONE = new UUID(0, 0);
    private static final String FORMAT = "nvmf4j namespaces 1\n";
    private static final String ID = "(\\p{XDigit}{8}(?:-\\p{XDigit}{4}){3}-\\p{XDigit}{12})";
    private static final Pattern LINE =
            Pattern.compile("namespace (\\d{1,4}) uuid " + ID + " nguid " + ID + " block (\\d{1,4}) storage " + ID
                    + " generation (\\d{1,18}) replacements (\\d{1,18}) truncations (\\d{1,9})\n");

    /**
     * The disk that an nsid has, or last had.
     *
     * @param storage derived from the backend's identity
     * @param generation the one in which this disk took the nsid from another, or 0
     * @param replacements how often another disk took the nsid under these identifiers
     * @param truncations the storage's own count. When it rises, flushed data is gone, so it is another disk.
     */
    public record Entry(
            NamespaceIds ids, int blockSize, UUID storage, long generation, long replacements, int truncations) {
        boolean hasIdsOf(NamespaceSpec spec) {
            return Objects.equals(ids.uuid(), spec.ids().uuid())
                    && Objects.equals(ids.nguid(), spec.ids().nguid());
        }

        boolean hasStorageOf(NamespaceSpec spec) {
            return storage.equals(spec.storage());
        }

        boolean isNamed() {
            return ids.uuid() != null || ids.nguid() != null;
        }

        /** Other storage with the same identifiers is the same disk: only the operator can have given it those. */
        boolean isDiskOf(NamespaceSpec spec) {
            return hasIdsOf(spec) && blockSize == spec.backend().blockSize() && (isNamed() || hasStorageOf(spec));
        }
    }

    long generation() {
        return entries.values().stream().mapToLong(Entry::generation).max().orElse(0);
    }

    public long generationOf(int nsid) {
        Entry entry = entries.get(nsid);
        return entry == null ? 0 : entry.generation;
    }

    public long replacementsOf(int nsid) {
        Entry entry = entries.get(nsid);
        return entry == null ? 0 : entry.replacements;
    }

    /** The nsids that got another disk after this generation. */
    public List<Integer> changedSince(long generation) {
        return entries.keySet().stream()
                .filter(nsid -> generationOf(nsid) > generation)
                .toList();
    }

    /** For each nsid whose identifiers this configuration moves to other storage: the storage that had them before. */
    public Map<Integer, UUID> formerStorage(SubsystemSpec subsystem) {
        Map<Integer, UUID> earlier = new HashMap<>();
        for (NamespaceSpec spec : subsystem.namespaces()) {
            Entry last = entries.get(spec.nsid());
            if (last != null && last.isDiskOf(spec) && !last.hasStorageOf(spec)) {
                earlier.put(spec.nsid(), last.storage);
            }
        }
        return earlier;
    }

    /**
     * The history once this subsystem is served.
     *
     * @param replacedNsids those whose last storage is {@link ReplacedStorage}
     * @param generation for the nsids that get another disk
     * @throws IllegalArgumentException if hosts would take one of its namespaces for another
     */
    public NsidHistory serving(SubsystemSpec subsystem, Set<Integer> replacedNsids, long generation) {
        requireIdsInPlace(subsystem, replacedNsids);
        SortedMap<Integer, Entry> next = new TreeMap<>(entries);
        for (NamespaceSpec spec : subsystem.namespaces()) {
            Entry last = entries.get(spec.nsid());
            long since = last == null ? 0 : generation;
            long replacements = 0;
            int truncations = spec.backend() instanceof RestartIdentity storage ? storage.truncations() : 0;
            if (last != null && last.isDiskOf(spec)) {
                boolean isReplacement = replacedNsids.contains(spec.nsid())
                        || last.hasStorageOf(spec) && truncations > last.truncations;
                // A read-only backend does not count truncations.
                if (spec.backend().readOnly() && last.hasStorageOf(spec)) {
                    truncations = last.truncations;
                }
                since = isReplacement ? generation : last.generation;
                replacements = last.replacements + (isReplacement ? 1 : 0);
            }
            NamespaceIds ids = new NamespaceIds(spec.ids().uuid(), spec.ids().nguid(), 0);
            next.put(
                    spec.nsid(),
                    new Entry(ids, spec.backend().blockSize(), spec.storage(), since, replacements, truncations));
        }
        return new NsidHistory(next);
    }

    /** An nsid whose storage was replaced is exempt, since hosts take it for another disk whatever its identifiers are. */
    private void requireIdsInPlace(SubsystemSpec subsystem, Set<Integer> replacedNsids) {
        List<NamespaceIdentity> before = new ArrayList<>();
        List<NamespaceIdentity> after = new ArrayList<>();
        for (NamespaceSpec spec : subsystem.namespaces()) {
            after.add(new NamespaceIdentity(
                    subsystem.nqn(), spec.nsid(), spec.ids(), spec.storage().toString()));
            Entry last = entries.get(spec.nsid());
            if (last != null && last.isDiskOf(spec) && !replacedNsids.contains(spec.nsid())) {
                before.add(new NamespaceIdentity(subsystem.nqn(), spec.nsid(), last.ids, last.storage.toString()));
            }
        }
        NamespaceFaults faults = new NamespaceFaults();
        NamespaceIdentity.findMisplacedIds(before, after).forEach(faults::refuse);
        faults.throwIfAny();
    }

    /** A sentence for each nsid that serves other storage or another disk than in the earlier history. */
    List<String> describeChanges(NsidHistory earlier, String nqn) {
        List<String> lines = new ArrayList<>();
        earlier.entries.forEach((nsid, last) -> {
            Entry now = Objects.requireNonNull(entries.get(nsid));
            String name = "namespace " + nsid + " of " + nqn;
            if (now.generation != last.generation) {
                String how = now.replacements > last.replacements
                        ? "its storage was replaced or truncated"
                        : describe(now) + ", and was " + describe(last);
                lines.add(name + " serves another disk than last time (" + how
                        + "), so hosts that knew the old one see it removed");
            } else if (!now.storage.equals(last.storage)) {
                lines.add(name + " serves other storage than last time under the same identifiers, so hosts take it for"
                        + " the same disk: if it has other data, give it another UUID");
            }
        });
        return lines;
    }

    /** It blocks. */
    static NsidHistory load(Path file) throws IOException {
        String text = StateFiles.read(file).orElse(FORMAT);
        SortedMap<Integer, Entry> entries = new TreeMap<>();
        for (Matcher line = LINE.matcher(text); line.find(); ) {
            entries.put(
                    Integer.valueOf(line.group(1)),
                    new Entry(
                            new NamespaceIds(UUID.fromString(line.group(2)), UUID.fromString(line.group(3)), 0),
                            Integer.parseInt(line.group(4)),
                            UUID.fromString(line.group(5)),
                            Long.parseLong(line.group(6)),
                            Long.parseLong(line.group(7)),
                            Integer.parseInt(line.group(8))));
        }
        NsidHistory history = new NsidHistory(entries);
        if (!history.text().equals(text)) {
            throw StateFiles.damaged(file, "serve whatever is configured as if no host knew other disks");
        }
        return history;
    }

    String text() {
        StringBuilder text = new StringBuilder(FORMAT);
        entries.forEach((nsid, entry) -> text.append("namespace " + nsid
                + " uuid " + Objects.requireNonNullElse(entry.ids.uuid(), NONE)
                + " nguid " + Objects.requireNonNullElse(entry.ids.nguid(), NONE)
                + " block " + entry.blockSize + " storage " + entry.storage
                + " generation " + entry.generation + " replacements " + entry.replacements + " truncations "
                + entry.truncations + "\n"));
        return text.toString();
    }

    private static String describe(Entry entry) {
        return "UUID " + Objects.requireNonNullElse(entry.ids.uuid(), NONE);
    }
}
