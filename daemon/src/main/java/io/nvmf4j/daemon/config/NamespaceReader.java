package io.nvmf4j.daemon.config;

import static io.nvmf4j.daemon.config.TableReader.validated;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.file.FileOptions;
import io.nvmf4j.proto.Text;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/** Checks the namespaces of one subsystem. */
final class NamespaceReader {
    static final int MAX_NSID = 1024;
    static final UUID NONE = new UUID(0, 0);

    private static final int LARGEST_BLOCK = 4096;

    private final String nqn;
    private final Path directory;
    private final Map<String, Integer> lines;

    /** The first namespace of each ANA group. */
    private final Map<Integer, NamespaceConfig> groups = new HashMap<>();

    NamespaceReader(String nqn, Path directory, Map<String, Integer> lines) {
        this.lines = lines;
        this.nqn = nqn;
        this.directory = directory;
    }

    /** Empty if the namespace is disabled, or lacks a valid NSID or backend. */
    Optional<NamespaceConfig> read(TableReader table) {
        boolean enabled = table.flag("enabled").orElse(true);
        Optional<Integer> nsid = table.require("nsid", "1").number("nsid", 1, MAX_NSID);
        if (enabled) {
            table.require("backend", "\"/dev/sdb\", \"disk.img\" or \"mem:1G\"");
        }
        StorageConfig storage = new StorageConfig(
                table.get("backend", this::backend).orElse(""),
                table.get("block_size", NamespaceReader::blockSize).orElse(StorageConfig.DEFAULT_BLOCKS),
                table.flag("read_only").orElse(false),
                table.get("engine", text -> FileOptions.parseEngine(text.toLowerCase(Locale.ROOT)))
                        .orElse(Engine.AUTO)
                        .toString(),
                new StorageConfig.Ceph(
                        table.get("ceph_conf", text -> path(directory, text)),
                        table.get("ceph_user", text -> validated(text, Backends.rbd("pool/image")::user)),
                        table.get("ceph_keyring", text -> path(directory, text))));
        NamespaceConfig namespace = new NamespaceConfig(
                nqn,
                nsid.orElse(0),
                storage,
                table.size("size"),
                table.flag("create").orElse(false),
                false,
                table.get("uuid", NamespaceReader::identifier),
                table.get("nguid", NamespaceReader::identifier),
                table.number("ana_group", 1, ConfigReader.MAX_ANA_GROUP).orElse(storage.isImage() ? 0 : 1),
                table.flag("reservations"),
                table.get("max_iops", text -> TableReader.wholeNumber(text, 0, Integer.MAX_VALUE))
                        .orElse(0L),
                table.size("max_bytes_per_second").orElse(0L));
        table.refuseUnknown();
        checkSize(table, namespace);
        checkCeph(table, namespace);
        if ((storage.isInMemory() || storage.isImage()) && !storage.engine().equals(Engine.AUTO.toString())) {
            table.warn("engine", "engine is for files and devices, and does nothing here: remove it");
        }
        nsid.ifPresent(_ -> table.requireUnique("nsid", namespace.name()));
        if (!enabled || nsid.isEmpty() || storage.backend().isEmpty()) {
            return Optional.empty();
        }
        if (!storage.isInMemory()) {
            table.requireUnique("backend", "storage, " + Text.quote(storage.name()), namespace.name());
        }
        checkGroup(table, namespace);
        lines.put(namespace.name(), table.line());
        namespace.uuid().ifPresent(id -> requireUniqueId(table, "uuid", id, namespace));
        namespace.nguid().ifPresent(id -> requireUniqueId(table, "nguid", id, namespace));
        return Optional.of(namespace);
    }

    private static void requireUniqueId(TableReader table, String key, UUID id, NamespaceConfig namespace) {
        if (!id.equals(NONE)) {
            table.requireUnique(key, key.toUpperCase(Locale.ROOT) + ", " + id, namespace.name());
        }
    }

    private static void checkSize(TableReader table, NamespaceConfig namespace) {
        StorageConfig storage = namespace.storage();
        int blockSize = storage.blockSizeOrDefault();
        if (storage.isInMemory()) {
            checkBlocks(table, "backend", storage.memoryBytes(), blockSize);
            if (table.has("size") || namespace.create()) {
                table.error("backend", "mem:SIZE and null:SIZE carry their own size: remove size and create");
            }
            return;
        }
        namespace.sizeBytes().ifPresent(bytes -> checkBlocks(table, "size", bytes, blockSize));
        if (namespace.create() && (storage.readOnly() || !table.has("size"))) {
            table.error("create", "create needs a size, such as size = \"10G\", and a namespace that is not read_only");
        }
    }

    private static void checkCeph(TableReader table, NamespaceConfig namespace) {
        StorageConfig storage = namespace.storage();
        if (!storage.isImage()) {
            for (String key : List.of("ceph_conf", "ceph_user", "ceph_keyring")) {
                if (table.has(key) && !storage.backend().isEmpty()) {
                    table.error(key, key + " is for a backend rbd:POOL/IMAGE: remove it");
                }
            }
            return;
        }
        if (namespace.create()) {
            table.error("create", "create makes only files: make the image with 'rbd create'");
        }
        if (namespace.reservations().orElse(false)) {
            table.error("reservations", "reservations would not hold when another target takes the image: remove this");
        }
        if (namespace.anaGroup() == 0 && namespace.nsid() >= ConfigReader.MAX_ANA_GROUP) {
            table.error("nsid", "an image with so high an nsid needs an ana_group, of its own");
        }
    }

    /**
     * A Ceph image needs its own ANA group. The target checks that too, but only after opening the image, which may
     * take its lock from another target.
     */
    private void checkGroup(TableReader table, NamespaceConfig namespace) {
        int group = namespace.anaGroup() != 0 ? namespace.anaGroup() : namespace.nsid() + 1;
        NamespaceConfig other = groups.putIfAbsent(group, namespace);
        if (other != null
                && other.nsid() != namespace.nsid()
                && (namespace.storage().isImage() || other.storage().isImage())) {
            table.error(
                    table.has("ana_group") ? "ana_group" : "nsid",
                    "an image needs an ANA group of its own, but namespaces " + other.nsid() + " and "
                            + namespace.nsid() + " are both in group " + group
                            + ": give one of them another ana_group");
        }
    }

    private static void checkBlocks(TableReader table, String key, long bytes, int blockSize) {
        if (bytes == 0 || bytes % blockSize != 0) {
            table.error(key, key + ": " + bytes + " bytes is not one or more whole blocks of " + blockSize + " bytes");
        }
    }

    private String backend(String text) {
        String lower = text.toLowerCase(Locale.ROOT);
        if (lower.startsWith("mem:") || lower.startsWith("null:")) {
            int sizeAt = text.indexOf(':') + 1;
            return lower.substring(0, sizeAt) + Sizes.parse(text.substring(sizeAt));
        }
        if (lower.startsWith("rbd:")) {
            String image = text.substring("rbd:".length());
            Backends.rbd(image);
            return "rbd:" + image;
        }
        return path(directory, text).toString();
    }

    /** Resolves a path against the configuration file's directory, so that it means the same to every command. */
    static Path path(Path directory, String text) {
        if (text.isEmpty() || text.startsWith("~")) {
            throw new IllegalArgumentException(Text.quote(text) + " is not a usable path: write it out in full");
        }
        Path path = directory.resolve(text);
        // Dropping ".." would be wrong after a symbolic link.
        return path.toString().contains("..") ? path : path.normalize();
    }

    private static int blockSize(String text) {
        if (text.equalsIgnoreCase("filesystem")) {
            return StorageConfig.FILESYSTEM_BLOCKS;
        }
        long bytes = text.matches("\\d.*") ? Sizes.parse(text) : 0;
        if (bytes < 512 || bytes > LARGEST_BLOCK || Long.bitCount(bytes) != 1) {
            throw new IllegalArgumentException(
                    "choose 512, 1024, 2048, 4096 or \"filesystem\", not " + Text.quote(text));
        }
        return (int) bytes;
    }

    /** A UUID or an NGUID, with hyphens, colons or neither. */
    static UUID identifier(String text) {
        if (text.equalsIgnoreCase("none")) {
            return NONE;
        }
        String digits = text.replaceAll("[-:]", "");
        if (!digits.matches("\\p{XDigit}{32}")) {
            throw new IllegalArgumentException(
                    Text.quote(text) + " is not 32 hexadecimal digits: make one with uuidgen, or write \"none\"");
        }
        return new UUID(HexFormat.fromHexDigitsToLong(digits, 0, 16), HexFormat.fromHexDigitsToLong(digits, 16, 32));
    }
}
