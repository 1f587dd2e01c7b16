package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Device names, on a made-up sysfs. */
final class SysfsTest {
    @TempDir
    Path root;

    @Test
    void namesDisksPartitionsAndMappedDevices() throws IOException {
        device("8:0", "sda", "device/wwid", "naa.5000c500a1b2c3d4\n", "queue/logical_block_size", "512\n");
        device("8:1", "sda/sda1", "partition", "1\n", "start", "2048\n");
        device("253:0", "dm-0", "dm/uuid", "LVM-abc\n");
        device("254:0", "vda", "serial", "disk-7");
        device("7:0", "loop0", "loop/backing_file", "/images/a\n");
        assertThat(name("8:0")).contains("wwid:naa.5000c500a1b2c3d4");
        assertThat(name("8:1")).contains("wwid:naa.5000c500a1b2c3d4@2048");
        assertThat(name("253:0")).contains("uuid:LVM-abc");
        assertThat(name("254:0")).contains("serial:disk-7");
        assertThat(name("7:0")).contains("the file at /images/a");
        assertThat(new Sysfs(root).blockSize("8:1")).contains(512);
    }

    @Test
    void blankAndZeroNamesAreNone() throws IOException {
        device("253:0", "dm-0", "dm/uuid", "\n");
        device("259:0", "nvme0n1", "wwid", "eui.0000000000000000\n");
        assertThat(name("253:0")).isEmpty();
        assertThat(name("259:0")).isEmpty();
        assertThat(name("1:1")).isEmpty();
    }

    @Test
    void attachingADiskAgainChangesWhatLiesOnIt() throws IOException {
        device("8:0", "sda", "diskseq", "3\n");
        device("8:1", "sda/sda1", "partition", "1\n", "start", "2048\n");
        device("253:0", "dm-0", "diskseq", "4\n");
        Path parts = Files.createDirectory(root.resolve("devices/dm-0/slaves"));
        Files.createSymbolicLink(parts.resolve("sda1"), root.resolve("devices/sda/sda1"));
        assertThat(new Sysfs(root).attachment("253:0")).contains("4(3@2048)");
        Files.writeString(root.resolve("devices/sda/diskseq"), "9\n");
        assertThat(new Sysfs(root).attachment("253:0")).contains("4(9@2048)");
    }

    @Test
    void countsTheErrorsOfTheDisksUnderADeviceUnlessOneCanHideThem() throws IOException {
        device("8:0", "sda", "device/ioerr_cnt", "0x3\n");
        device("7:0", "loop0", "loop/backing_file", "/images/a\n");
        device("43:0", "nbd0", "diskseq", "5\n");
        device("253:0", "dm-0", "diskseq", "4\n");
        Path parts = Files.createDirectory(root.resolve("devices/dm-0/slaves"));
        Files.createSymbolicLink(parts.resolve("sda"), root.resolve("devices/sda"));
        assertThat(new Sysfs(root).errorCounts("253:0")).contains("[0x3]");
        assertThat(new Sysfs(root).errorCounts("43:0")).isEmpty();
        Files.createSymbolicLink(parts.resolve("loop0"), root.resolve("devices/loop0"));
        assertThat(new Sysfs(root).errorCounts("253:0")).isEmpty();
    }

    @Test
    void identifiesMountsOfBtrfsAndNfs() throws IOException {
        Sysfs sysfs = new Sysfs(root);
        assertThat(sysfs.btrfsMountIdentity()).isEmpty();
        assertThat(sysfs.backingDeviceInfo("0:53")).isEmpty();
        Path btrfs = Files.createDirectories(root.resolve("fs/btrfs/some-uuid"));
        Path nfs = Files.createDirectories(root.resolve("class/bdi/0:53"));
        Optional<String> firstBtrfs = sysfs.btrfsMountIdentity();
        Optional<String> firstNfs = sysfs.backingDeviceInfo("0:53");

        Files.createDirectory(Files.move(btrfs, root.resolve("old-btrfs")).resolveSibling(btrfs));
        Files.createDirectory(Files.move(nfs, root.resolve("old-nfs")).resolveSibling(nfs));

        assertThat(sysfs.btrfsMountIdentity()).isPresent().isNotEqualTo(firstBtrfs);
        assertThat(sysfs.backingDeviceInfo("0:53")).isPresent().isNotEqualTo(firstNfs);
    }

    private Optional<String> name(String device) {
        return new Sysfs(root).persistentName(device, path -> Optional.of("the file at " + path));
    }

    private void device(String number, String place, String... filesAndContents) throws IOException {
        Path directory = root.resolve("devices").resolve(place);
        for (int i = 0; i < filesAndContents.length; i += 2) {
            Path file = directory.resolve(filesAndContents[i]);
            Files.createDirectories(file.getParent());
            Files.writeString(file, filesAndContents[i + 1]);
        }
        Files.createSymbolicLink(
                Files.createDirectories(root.resolve("dev/block")).resolve(number), directory);
    }
}
