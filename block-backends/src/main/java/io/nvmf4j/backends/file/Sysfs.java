package io.nvmf4j.backends.file;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads what sysfs says about block devices, which are given as {@code major:minor}. A missing value is empty. */
record Sysfs(Path root) {
    static final Sysfs SYSTEM = new Sysfs(Path.of("/sys"));

    /** The attributes that identify the medium, best first. virtio has only a serial number. */
    private static final List<String> NAMES =
            List.of("dm/uuid", "md/uuid", "wwid", "device/wwid", "device/cid", "serial", "device/serial");

    static Optional<String> read(Path file) {
        return ifReadable(() -> new String(Files.readAllBytes(file), StandardCharsets.ISO_8859_1).strip())
                .filter(text -> !text.isEmpty());
    }

    Optional<Integer> blockSize(String device) {
        return directory(device)
                .flatMap(directory -> read(disk(directory).resolve("queue/logical_block_size")))
                .map(Integer::valueOf);
    }

    /**
     * A name that survives reboots and renumbering. A partition is identified by its start sector, because its number
     * can pass to another partition.
     *
     * @param loop identifies a loop device from the path of its backing file
     */
    Optional<String> persistentName(String device, Function<String, Optional<String>> loop) {
        return directory(device).flatMap(directory -> {
            Path disk = disk(directory);
            return read(disk.resolve("loop/backing_file"))
                    .flatMap(loop)
                    .or(() -> NAMES.stream()
                            .flatMap(name -> read(disk.resolve(name))
                                    .filter(value -> !value.matches("(\\w+\\.)?[-0: ]*"))
                                    .map(value -> Path.of(name).getFileName() + ":" + value)
                                    .stream())
                            .findFirst())
                    .map(name -> name + start(directory));
        });
    }

    /** Within one boot, changes whenever the device or a device under it is attached again. */
    Optional<String> attachment(String device) {
        return directory(device).map(Sysfs::attachment);
    }

    /** Changes when the device itself is attached again, but not when the devices under it are exchanged. */
    Optional<String> diskSequence(String device) {
        return directory(device).flatMap(directory -> sequence(disk(directory)));
    }

    /** Within one boot, identifies this mount of the device's filesystem. A mount id would differ by namespace. */
    Optional<String> mountIdentity(String device) {
        return directory(device)
                .flatMap(directory -> Stream.of("ext4", "xfs", "f2fs")
                        .flatMap(type ->
                                inode(root.resolve("fs").resolve(type).resolve(directory.getFileName())).stream())
                        .findFirst());
    }

    /** Identifies the mounts of all btrfs filesystems together, since sysfs does not lead from a file to its own. */
    Optional<String> btrfsMountIdentity() {
        List<String> inodes = entries(root.resolve("fs/btrfs")).stream()
                .flatMap(filesystem -> inode(filesystem).stream())
                .toList();
        return inodes.isEmpty() ? Optional.empty() : Optional.of(inodes.toString());
    }

    /** Identifies a mount of NFS or FUSE, which register a backing device info (bdi) for each mount. */
    Optional<String> backingDeviceInfo(String device) {
        return inode(root.resolve("class/bdi").resolve(device));
    }

    /**
     * How many commands the SCSI and ATA disks under a device have failed. After such a failure their next flush may
     * skip the bad sector, whereas an NVMe or virtio flush covers every earlier write. It is empty if a loop or NBD
     * device is among them, since those sync a file, which reports a failure only once.
     */
    Optional<String> errorCounts(String device) {
        return directory(device)
                .map(directory -> disks(directory).toList())
                .filter(disks -> disks.stream()
                        .noneMatch(disk -> String.valueOf(disk.getFileName()).matches("(loop|nbd)\\d+")))
                .map(disks -> disks.stream()
                        .flatMap(disk -> read(disk.resolve("device/ioerr_cnt")).stream())
                        .toList()
                        .toString());
    }

    private static Stream<Path> disks(Path directory) {
        Path disk = disk(directory);
        return Stream.concat(Stream.of(disk), parts(disk).flatMap(Sysfs::disks));
    }

    private static Stream<Path> parts(Path disk) {
        return entries(disk.resolve("slaves")).stream().flatMap(part -> ifReadable(part::toRealPath).stream());
    }

    private static List<Path> entries(Path directory) {
        try (Stream<Path> entries = Files.list(directory)) {
            return entries.sorted().toList();
        } catch (IOException e) {
            return List.of();
        }
    }

    /** Before Linux 5.15 there is no sequence number, but sysfs does not reuse its inode numbers either. */
    private static Optional<String> sequence(Path disk) {
        return read(disk.resolve("diskseq")).or(() -> inode(disk));
    }

    private static String attachment(Path directory) {
        Path disk = disk(directory);
        Stream<String> below = parts(disk).map(Sysfs::attachment).sorted().map(part -> "(" + part + ")");
        return sequence(disk).orElse("") + below.collect(Collectors.joining()) + start(directory);
    }

    private Optional<Path> directory(String device) {
        return ifReadable(root.resolve("dev/block").resolve(device)::toRealPath);
    }

    private static Path disk(Path directory) {
        return Files.exists(directory.resolve("partition"))
                ? directory.resolve("..").normalize()
                : directory;
    }

    private static String start(Path directory) {
        return read(directory.resolve("start")).map(sector -> "@" + sector).orElse("");
    }

    private static Optional<String> inode(Path directory) {
        return ifReadable(() -> "i" + Files.getAttribute(directory, "unix:ino"));
    }

    private static <T> Optional<T> ifReadable(Lookup<T> lookup) {
        try {
            return Optional.of(lookup.get());
        } catch (IOException e) {
            return Optional.empty();
        }
    }

    private interface Lookup<T> {
        T get() throws IOException;
    }
}
