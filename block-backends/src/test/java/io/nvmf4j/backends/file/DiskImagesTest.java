package io.nvmf4j.backends.file;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class DiskImagesTest {
    @TempDir
    Path directory;

    @ParameterizedTest
    @CsvSource({
        "a.qcow2,QFI\u00fb",
        "a.QCOW2,QFI\u00fb",
        "a.vmdk,KDMV",
        "a.vmdk,# Disk DescriptorFile",
        "a.vhdx,vhdxfile"
    })
    void anImageIsRefusedAndLeftAsItIs(String name, String header) throws IOException {
        Path image = write(name, header);
        byte[] before = Files.readAllBytes(image);
        for (Path path : List.of(image, Files.createSymbolicLink(directory.resolve("link"), image))) {
            assertThatIOException()
                    .isThrownBy(Backends.file(path).createWithSize(1 << 20)::open)
                    .withMessageContaining("qemu-img convert");
            assertThatIOException()
                    .isThrownBy(Backends.file(path).readOnly(true)::open)
                    .withMessageContaining("qemu-img convert");
        }
        assertThat(image).hasBinaryContent(before);
    }

    @ParameterizedTest
    @CsvSource({"vol.img,QFI\u00fb", "vol,vhdxfile", "a-flat.vmdk,boot", "a-flat.vmdk,QFI\u00fb"})
    void aNameOrAHeaderAloneMakesNoImage(String name, String header) throws IOException {
        try (Backend backend = Backends.file(write(name, header)).open()) {
            assertThat(backend.sizeBytes()).isEqualTo(8192);
        }
    }

    private Path write(String name, String header) throws IOException {
        return Files.write(directory.resolve(name), Arrays.copyOf(header.getBytes(ISO_8859_1), 8192));
    }
}
