package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Scratch;
import io.nvmf4j.backends.generated.Libaio;
import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.backends.generated.Liburing;
import io.nvmf4j.backends.generated.io_event;
import io.nvmf4j.backends.generated.io_iocb_common;
import io.nvmf4j.backends.generated.io_uring;
import io.nvmf4j.backends.generated.io_uring_cq;
import io.nvmf4j.backends.generated.io_uring_cqe;
import io.nvmf4j.backends.generated.io_uring_sq;
import io.nvmf4j.backends.generated.io_uring_sqe;
import io.nvmf4j.backends.generated.iocb;
import io.nvmf4j.backends.generated.iovec;
import io.nvmf4j.backends.generated.rbd_config_option_t;
import io.nvmf4j.backends.generated.rbd_image_watcher_t;
import io.nvmf4j.backends.memory.MemoryBackend;
import io.nvmf4j.core.os.Libraries;
import java.io.IOException;
import java.lang.foreign.MemoryLayout;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Compares each size, offset and constant with what a C compiler makes of the installed headers. */
final class NativeLayoutTest {
    private static final String HEADERS = "stdio stddef errno fcntl unistd time sys/mman sys/stat sys/statfs sys/ioctl"
            + " liburing libaio linux/fs linux/loop linux/magic linux/falloc linux/btrfs linux/futex sys/syscall";

    /** From C expressions to the values that Java has for them. */
    private final Map<String, Long> expected = new LinkedHashMap<>();

    @TempDir(factory = Scratch.OnDisk.class)
    Path directory;

    @Test
    void bindingsMatch() throws Exception {
        struct(io_uring.class, "sq cq ring_fd features");
        struct(io_uring_sq.class, "kring_mask sqes sqe_tail");
        struct(io_uring_cq.class, "khead ktail kring_mask cqes");
        struct(io_uring_sqe.class, "opcode flags fd off addr len user_data");
        struct(io_uring_cqe.class, "user_data res");
        struct(iovec.class, "iov_base iov_len");
        struct(iocb.class, "data aio_rw_flags aio_lio_opcode aio_fildes u");
        struct(io_iocb_common.class, "buf nbytes offset flags resfd");
        struct(io_event.class, "data res");
        struct(rbd_image_watcher_t.class, "addr");
        struct(rbd_config_option_t.class, "name value source");
        for (Class<?> header : List.of(Liburing.class, Libaio.class, Librbd.class)) {
            for (Method constant : header.getDeclaredMethods()) {
                if (constant.getName().matches("[A-Z_]+")) {
                    expected.put(constant.getName(), ((Number) constant.invoke(null)).longValue());
                }
            }
        }
        assertThat(expected).containsKeys("IORING_OP_READ", "IO_CMD_PWRITE");
        assertCompilerAgrees(HEADERS + " rbd/librbd");
    }

    @Test
    void handWrittenConstantsMatch() throws Exception {
        for (Field field : Abi.class.getDeclaredFields()) {
            String name = field.getName();
            String lower = name.toLowerCase(Locale.ROOT);
            expected.put(
                    name.startsWith("SIZEOF_")
                            ? "sizeof(struct " + lower.substring("SIZEOF_".length()) + ")"
                            : name.contains("__") ? "offsetof(struct " + lower.replace("__", ", ") + ")" : name,
                    field.getLong(null));
        }
        expected.put("PROT_READ | PROT_WRITE", memoryConstant("READ_WRITE"));
        expected.put("MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE", memoryConstant("PRIVATE_ANONYMOUS_UNRESERVED"));
        expected.put("MADV_DONTNEED", memoryConstant("MADV_DONTNEED"));
        // The kernel's aio header clashes with libaio's.
        assertCompilerAgrees(
                HEADERS.replace("liburing libaio", "linux/aio_abi").replace("sys/mman", "linux/stat sys/mman"));
    }

    @Test
    void aMissingLibraryFindsNothingAndTheNextNameIsTried() {
        assertThat(Libraries.lookup("libabsent.so.0").find("io_setup")).isEmpty();
        assertThat(Libraries.lookup("libabsent.so.0", "liburing.so.2").find("io_uring_submit"))
                .isPresent();
    }

    private static long memoryConstant(String name) throws ReflectiveOperationException {
        Field field = MemoryBackend.class.getDeclaredField(name);
        field.setAccessible(true);
        return field.getLong(null);
    }

    private void struct(Class<?> binding, String fields) throws ReflectiveOperationException {
        String type = (binding.getSimpleName().endsWith("_t") ? "" : "struct ") + binding.getSimpleName();
        expected.put("sizeof(" + type + ")", (long) binding.getMethod("sizeof").invoke(null));
        for (String field : fields.split(" ", -1)) {
            MemoryLayout layout =
                    (MemoryLayout) binding.getMethod(field + "$layout").invoke(null);
            expected.put("offsetof(" + type + ", " + field + ")", (long)
                    binding.getMethod(field + "$offset").invoke(null));
            expected.put("sizeof(((" + type + " *) 0)->" + field + ")", layout.byteSize());
        }
    }

    private void assertCompilerAgrees(String headers) throws IOException, InterruptedException {
        StringBuilder source = new StringBuilder("#define _GNU_SOURCE\n");
        for (String header : headers.split(" ", -1)) {
            source.append("#include <").append(header).append(".h>\n");
        }
        source.append("int main(void) {\n");
        expected.keySet()
                .forEach(c -> source.append("printf(\"%s = %lld\\n\", \"" + c + "\", (long long) (" + c + "));\n"));
        Files.writeString(directory.resolve("layout.c"), source.append("}\n"));
        run("cc", "-o", "layout", "layout.c");
        assertThat(run(directory.resolve("layout").toString()).lines())
                .containsExactlyElementsOf(expected.entrySet().stream()
                        .map(e -> e.getKey() + " = " + e.getValue())
                        .toList());
    }

    private String run(String... command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command)
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        return output;
    }
}
