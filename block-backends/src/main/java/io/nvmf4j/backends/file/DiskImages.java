package io.nvmf4j.backends.file;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/**
 * Recognises the image formats of virtual machines. Both the file's name and its header must match, because a host can
 * write any header into a raw disk.
 */
public final class DiskImages {
    private static final int HEADER_BYTES = 32;

    private record Format(String name, List<String> suffixes, List<String> signatures) {}

    private static final List<Format> FORMATS = List.of(
            new Format("qcow2", List.of(".qcow2", ".qcow"), List.of("QFI\u00fb")),
            new Format("VMDK", List.of(".vmdk"), List.of("KDMV", "COWD", "# Disk DescriptorFile")),
            new Format("VHDX", List.of(".vhdx", ".avhdx"), List.of("vhdxfile")));

    private DiskImages() {}

    /**
     * Throws, with the remedy, if the path leads to a qcow2, VMDK or VHDX image. Both the name of a symbolic link and
     * that of its target count. A path that leads to no file or block device passes.
     */
    public static void requireRaw(Path path) throws IOException {
        int type = Stat.typeAt(path.toString());
        if (type != Abi.S_IFREG && type != Abi.S_IFBLK) {
            return;
        }
        List<Path> names = List.of(path, path.toRealPath());
        for (Format format : FORMATS) {
            if (names.stream().anyMatch(name -> isNamedAs(format, name))
                    && format.signatures().stream().anyMatch(header(path)::startsWith)) {
                throw new IOException("cannot use " + Text.quote(path.toString()) + ": it is a " + format.name()
                        + " image, not a raw disk. Convert it with 'qemu-img convert -O raw IMAGE NEW.img'");
            }
        }
    }

    private static boolean isNamedAs(Format format, Path path) {
        return format.suffixes().stream().anyMatch(path.toString().toLowerCase(Locale.ROOT)::endsWith);
    }

    private static String header(Path path) throws IOException {
        try (InputStream content = Files.newInputStream(path)) {
            return new String(content.readNBytes(HEADER_BYTES), ISO_8859_1);
        }
    }
}
