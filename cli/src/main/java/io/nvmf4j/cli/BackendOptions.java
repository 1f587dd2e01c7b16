package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.FileBuilder;
import io.nvmf4j.backends.RbdBuilder;
import io.nvmf4j.backends.file.FileOptions;
import io.nvmf4j.backends.memory.MemoryBackend;
import io.nvmf4j.backends.memory.NullBackend;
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

/** The storage that {@code serve} was asked for. The main thread owns it. */
final class BackendOptions {
    private static final int DEFAULT_BLOCK_SIZE = 4096;

    @Parameters(
            paramLabel = "BACKEND",
            arity = "0..*",
            description =
                    "The storage of namespaces 1, 2 and so on: a file, a block device, rbd:POOL/IMAGE[@SNAPSHOT]"
                            + " for a Ceph image, mem:SIZE for a disk in memory, or null:SIZE for one that drops writes and reads as zeroes.")
    List<String> names = new ArrayList<>();

    @Option(
            names = "--size",
            order = 10,
            paramLabel = "SIZE",
            converter = Sizes.class,
            description = "Create each missing file, sparse, with this size, such as 64M or 1.5G. No file is created"
                    + " without it. Storage that exists is never resized, and must have this size.")
    @Nullable
    Long sizeBytes;

    @Option(
            names = "--block-size",
            order = 11,
            paramLabel = "SIZE",
            converter = Sizes.class,
            description = "The block size that hosts see: 512, 1k, 2k or 4k. The default is 4k, and a block device's"
                    + " own for a block device.")
    @Nullable
    Long blockSize;

    @Option(names = "--read-only", order = 12, description = "Refuse writes to every namespace.")
    boolean readOnly;

    @Option(
            names = "--engine",
            order = 13,
            paramLabel = "ENGINE",
            description =
                    "How files and block devices are read and written: io_uring, libaio or file. An engine"
                            + " that is named here and does not work is an error. The default, auto, takes the best that works.")
    String engine = "auto";

    @Option(
            names = "--ceph-conf",
            order = 14,
            paramLabel = "FILE",
            description = "Ceph's configuration file. The default is $CEPH_CONF, or else /etc/ceph/ceph.conf.")
    @Nullable
    Path cephConf;

    @Option(
            names = "--ceph-user",
            order = 15,
            paramLabel = "USER",
            description = "The Ceph user. The default is admin.")
    @Nullable
    String cephUser;

    @Option(
            names = "--ceph-keyring",
            order = 16,
            paramLabel = "FILE",
            description = "The file with that user's key. By default Ceph's configuration names it.")
    @Nullable
    Path cephKeyring;

    /** Checks all that can be checked without touching any storage. */
    void check() throws IOException {
        if (names.isEmpty()) {
            throw new IllegalArgumentException(
                    "say what to serve: a BACKEND, such as a file or mem:1G, or --config FILE");
        }
        FileOptions.parseEngine(engine);
        if (blockSize != null && (blockSize < 512 || blockSize > 4096 || Long.bitCount(blockSize) != 1)) {
            throw new IllegalArgumentException("--block-size must be 512, 1k, 2k or 4k, not " + blockSize);
        }
        if (sizeBytes != null && !hasFiles()) {
            throw new IllegalArgumentException(
                    "--size is for creating files: mem:SIZE and null:SIZE carry their own, and 'rbd create' makes a Ceph image");
        }
        if ((cephConf != null || cephUser != null || cephKeyring != null)
                && names.stream().noneMatch(BackendOptions::isImage)) {
            throw new IllegalArgumentException("the --ceph options are for a BACKEND rbd:POOL/IMAGE: remove them");
        }
        Set<Path> files = new HashSet<>();
        for (String name : names) {
            if (isImage(name)) {
                image(name);
                continue;
            }
            if (!isFile(name)) {
                checkBlocks(name, sizeOf(name));
                continue;
            }
            Path path = Path.of(name);
            if (!files.add(
                    Files.exists(path)
                            ? path.toRealPath()
                            : path.toAbsolutePath().normalize())) {
                throw new IllegalArgumentException(Text.quote(name) + " is named twice: serve it once");
            }
            if (Files.notExists(path)) {
                if (sizeBytes == null || readOnly) {
                    throw new IllegalArgumentException(
                            Text.quote(name) + " does not exist: check the path, or create it" + " with --size SIZE"
                                    + (readOnly ? " and without --read-only" : ""));
                }
                checkBlocks("--size", sizeBytes);
            }
        }
    }

    boolean hasFiles() {
        return names.stream().anyMatch(BackendOptions::isFile);
    }

    Backend open(String name) throws IOException {
        if (isImage(name)) {
            return image(name).open();
        }
        if (!isFile(name)) {
            return name.startsWith("mem:")
                    ? new MemoryBackend(sizeOf(name), blockSizeOrDefault(), readOnly)
                    : new NullBackend(sizeOf(name), blockSizeOrDefault(), readOnly);
        }
        FileBuilder file = Backends.file(Path.of(name)).readOnly(readOnly).engine(FileOptions.parseEngine(engine));
        if (sizeBytes != null) {
            file.createWithSize(sizeBytes);
        }
        if (blockSize != null) {
            file.blockSize(blockSize.intValue());
        }
        return file.open();
    }

    private RbdBuilder image(String name) {
        RbdBuilder image = Backends.rbd(name.substring(name.indexOf(':') + 1));
        Optional.ofNullable(cephConf).ifPresent(image::configFile);
        Optional.ofNullable(cephUser).ifPresent(image::user);
        Optional.ofNullable(cephKeyring).ifPresent(image::keyring);
        return image.blockSize(blockSizeOrDefault()).readOnly(readOnly);
    }

    private void checkBlocks(String what, long bytes) {
        if (bytes == 0 || bytes % blockSizeOrDefault() != 0) {
            throw new IllegalArgumentException(what + ": " + bytes + " bytes is not one or more whole blocks of "
                    + blockSizeOrDefault() + " bytes");
        }
    }

    private int blockSizeOrDefault() {
        return blockSize == null ? DEFAULT_BLOCK_SIZE : blockSize.intValue();
    }

    private static boolean isFile(String name) {
        return !name.startsWith("mem:") && !name.startsWith("null:") && !isImage(name);
    }

    private static boolean isImage(String name) {
        return name.startsWith("rbd:");
    }

    private static long sizeOf(String name) {
        return Sizes.parse(name.substring(name.indexOf(':') + 1));
    }
}
