package io.nvmf4j.backends.file;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/** What sysfs says of block devices, which are named {@code major:minor}. Whatever it lacks is empty. */
record Sysfs(Path root) {
    static final Sysfs SYSTEM = new Sysfs(Path.of("/sys"));

    /** Names that belong to the medium, best first. A bare serial number is all that virtio has. */
    private static final List<String> NAMES =
            List.of("dm/uuid", "md/uuid", "wwid", "device/wwid", "device/cid", "serial", "device/serial");

    static Optional<String> read(Path file) {
        try {
            return Optional.of(new String(Files.readAllBytes(file), StandardCharsets.ISO_8859_1).strip())
                    .filter(text -> !text.isEmpty());
        } catch (IOException e) {
            return Optional.empty();
        }
    }

    Optional<Integer> blockSize(String device) {
        return directory(device)
                .flatMap(directory -> read(disk(directory).resolve("queue/logical_block_size")))
                .map(Integer::valueOf);
    }

    /**
     * A name that the device keeps through reboots and renumbering. A partition is named by where it starts, because
     * its number can pass to another.
     *
     * @param loop names a loop device from the path of its backing file
     */
    Optional<String> lastingName(String device, Function<String, Optional<String>> loop) {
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

    /** Names this attachment of the device, and of the devices under it, within one boot. */
    Optional<String> attachment(String device) {
        return directory(device).map(Sysfs::attachment);
    }

    /** The same for the device alone, which stays while the devices under it are exchanged. */
    Optional<String> diskSequence(String device) {
        return directory(device).flatMap(directory -> sequence(disk(directory)));
    }

    /** Names this mounting of the filesystem on the device, within one boot. A mount id would differ by namespace. */
    Optional<String> mounting(String device) {
        return directory(device)
                .flatMap(directory -> Stream.of("ext4", "xfs", "f2fs")
                        .flatMap(type ->
                                inode(root.resolve("fs").resolve(type).resolve(directory.getFileName())).stream())
                        .findFirst());
    }

    /** The same for every btrfs together, since nothing here leads from a file to its own. */
    Optional<String> btrfsMountings() {
        List<String> inodes = entries(root.resolve("fs/btrfs")).stream()
                .flatMap(filesystem -> inode(filesystem).stream())
                .toList();
        return inodes.isEmpty() ? Optional.empty() : Optional.of(inodes.toString());
    }

    /** The same for NFS and FUSE, which register one of these for each mounting. */
    Optional<String> backingDeviceInfo(String device) {
        return inode(root.resolve("class/bdi").resolve(device));
    }

    /**
     * How many commands the SCSI and ATA disks under a device have failed. Their next flush may pass over the bad sector,
     * whereas an NVMe or virtio flush covers every earlier write. It is empty if a loop or NBD device is among them, since
     * those sync a file, which reports a failure once.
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
        return entries(disk.resolve("slaves")).stream().flatMap(part -> real(part).stream());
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
        StringBuilder name = new StringBuilder(sequence(disk).orElse(""));
        parts(disk)
                .map(Sysfs::attachment)
                .sorted()
                .forEach(part -> name.append('(').append(part).append(')'));
        return name + start(directory);
    }

    private Optional<Path> directory(String device) {
        return real(root.resolve("dev/block").resolve(device));
    }

    private static Path disk(Path directory) {
        return Files.exists(directory.resolve("partition"))
                ? directory.resolve("..").normalize()
                : directory;
    }

    private static String start(Path directory) {
        return read(directory.resolve("start")).map(sector -> "@" + sector).orElse("");
    }

    private static Optional<Path> real(Path link) {
        try {
            return Optional.of(link.toRealPath());
        } catch (IOException e) {
            return Optional.empty();
        }
    }

    private static Optional<String> inode(Path directory) {
        try {
            return Optional.of("i" + Files.getAttribute(directory, "unix:ino"));
        } catch (IOException e) {
            return Optional.empty();
        }
    }
}
