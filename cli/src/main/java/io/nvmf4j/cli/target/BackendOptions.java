package io.nvmf4j.cli.target;

import io.nvmf4j.backends.file.FileOptions;
import io.nvmf4j.cli.options.SizeConverter;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.StorageConfig;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The flags of {@code serve} that describe its namespaces. The main thread owns it. */
final class BackendOptions {
    @Parameters(
            paramLabel = "BACKEND",
            arity = "0..*",
            description = "The storage of namespaces 1, 2 and so on: a file, a block device, rbd:POOL/IMAGE[@SNAPSHOT]"
                    + " for a Ceph image, mem:SIZE for a disk in memory, or null:SIZE for one that drops writes and"
                    + " reads as zeroes.")
    private List<String> names = new ArrayList<>();

    @Option(
            names = "--size",
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "Create each missing file, sparse, with this size, such as 64M or 1.5G. No file is created"
                    + " without it. Storage that exists is never resized, and must have this size.")
    private @Nullable Long sizeBytes;

    @Option(
            names = "--block-size",
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "The block size that hosts see: 512, 1k, 2k or 4k. The default is 4k, and a block device's"
                    + " own for a block device.")
    private @Nullable Long blockSize;

    @Option(names = "--read-only", description = "Refuse writes to every namespace.")
    private boolean readOnly;

    @Option(
            names = "--engine",
            paramLabel = "ENGINE",
            description = "How files and block devices are read and written: io_uring, libaio or file. An engine that"
                    + " is named here and does not work is an error. The default, auto, takes the best that works.")
    private String engine = "auto";

    @Option(
            names = "--ceph-conf",
            paramLabel = "FILE",
            description = "Ceph's configuration file. The default is $CEPH_CONF, or else /etc/ceph/ceph.conf.")
    private @Nullable Path cephConf;

    @Option(names = "--ceph-user", paramLabel = "USER", description = "The Ceph user. The default is admin.")
    private @Nullable String cephUser;

    @Option(
            names = "--ceph-keyring",
            paramLabel = "FILE",
            description = "The file with that user's key. By default Ceph's configuration names it.")
    private @Nullable Path cephKeyring;

    /** Describes a namespace for each BACKEND. It checks all that can be checked without opening any storage. */
    List<NamespaceConfig> namespaces(String nqn) throws IOException {
        if (names.isEmpty()) {
            throw new IllegalArgumentException(
                    "say what to serve: a BACKEND, such as a file or mem:1G, or --config FILE");
        }
        FileOptions.parseEngine(engine);
        if (blockSize != null && (blockSize < 512 || blockSize > 4096 || Long.bitCount(blockSize) != 1)) {
            throw new IllegalArgumentException("--block-size must be 512, 1k, 2k or 4k, not " + blockSize);
        }
        StorageConfig.Ceph ceph = new StorageConfig.Ceph(
                Optional.ofNullable(cephConf), Optional.ofNullable(cephUser), Optional.ofNullable(cephKeyring));
        int blocks = blockSize == null ? StorageConfig.DEFAULT_BLOCKS : blockSize.intValue();
        List<StorageConfig> all = names.stream()
                .map(name -> new StorageConfig(name, blocks, readOnly, engine, ceph))
                .toList();
        if (sizeBytes != null && all.stream().noneMatch(StorageConfig::isPath)) {
            throw new IllegalArgumentException(
                    "--size is for creating files: mem:SIZE and null:SIZE carry their own, and 'rbd create' makes a Ceph image");
        }
        if ((cephConf != null || cephUser != null || cephKeyring != null)
                && all.stream().noneMatch(StorageConfig::isImage)) {
            throw new IllegalArgumentException("the --ceph options are for a BACKEND rbd:POOL/IMAGE: remove them");
        }
        Set<String> seen = new HashSet<>();
        List<NamespaceConfig> namespaces = new ArrayList<>();
        for (StorageConfig storage : all) {
            if (storage.isInMemory()) {
                checkBlocks(storage.backend(), storage.memoryBytes(), storage);
            } else if (!seen.add(storage.isImage() ? checkImage(storage) : checkFile(storage))) {
                throw new IllegalArgumentException(Text.quote(storage.backend()) + " is named twice: serve it once");
            }
            Optional<Long> size = Optional.ofNullable(sizeBytes).filter(_ -> storage.isPath());
            namespaces.add(NamespaceConfig.fromCommandLine(nqn, namespaces.size() + 1, storage, size));
        }
        return namespaces;
    }

    /** Returns the image's name. */
    private static String checkImage(StorageConfig storage) {
        storage.image();
        return storage.backend();
    }

    /** Returns the file's path, in one spelling. */
    private String checkFile(StorageConfig storage) throws IOException {
        Path path = Path.of(storage.backend());
        if (Files.notExists(path)) {
            if (sizeBytes == null || readOnly) {
                throw new IllegalArgumentException(
                        Text.quote(storage.backend()) + " does not exist: check the path, or create it with --size SIZE"
                                + (readOnly ? " and without --read-only" : ""));
            }
            checkBlocks("--size", sizeBytes, storage);
        }
        return (Files.exists(path) ? path.toRealPath() : path.toAbsolutePath().normalize()).toString();
    }

    private static void checkBlocks(String what, long bytes, StorageConfig storage) {
        if (bytes == 0 || bytes % storage.blockSizeOrDefault() != 0) {
            throw new IllegalArgumentException(what + ": " + bytes + " bytes is not one or more whole blocks of "
                    + storage.blockSizeOrDefault() + " bytes");
        }
    }
}
