package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.interop.lab.Checkout;
import io.nvmf4j.interop.lab.Programs;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Set;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Traces of both ends, as tshark reads them with no settings. */
class TraceTest {
    private static final int MIN_TRACE_BYTES = 256 << 10;

    @TempDir
    Path directory;

    /** What tshark makes of a packet. */
    private record Packet(
            String transport,
            int lengthBytes,
            String summary,
            String opcode,
            String block,
            String status,
            String comment,
            String malformed) {
        static final List<String> FIELDS = List.of(
                "frame.interface_name",
                "nvme-tcp.plen",
                "_ws.col.Info",
                "nvme.cmd.opc",
                "nvme.cmd.slba",
                "nvme.cqe.status.sc",
                "frame.comment",
                "_ws.malformed");

        static Packet parse(String line) {
            String[] field = line.split("\t", -1);
            int lengthBytes = field[1].isEmpty() ? 0 : Integer.parseInt(field[1]);
            return new Packet(field[0], lengthBytes, field[2], field[3], field[4], field[5], field[6], field[7]);
        }
    }

    @Test
    void bothEndsOfTcpAreDecoded() throws Exception {
        TraceProgram.run(Fixtures.LOOPBACK, directory);

        assertShowsTheSession("tcp");
    }

    @Test
    void bothEndsOfRdmaAreDecoded() throws Exception {
        String build = Checkout.root().resolve("benchmarks/shm-verbs/build").toString();
        Programs.output(new ProcessBuilder(build, directory.toString()));
        ProcessBuilder program =
                new ProcessBuilder(Programs.command(TraceProgram.class, "nvme+rdma://127.0.0.1:0", directory));
        program.environment().put("LD_LIBRARY_PATH", directory.toString());
        Programs.output(program);

        assertShowsTheSession("rdma");
    }

    /**
     * Opcode 2 is Read on an I/O queue and Get Log Page on an admin queue. So this also shows that tshark still knows
     * the type of a queue after its Connect command has left the trace.
     */
    @Test
    void theLatestTrafficIsKeptWithinTheBoundAndIsReadableWhileOpen() throws Exception {
        Path file = directory.resolve("trace");
        int last = 2999;
        Options options =
                Options.builder().traceFile(file).maxTraceBytes(MIN_TRACE_BYTES).build();
        try (Target target = Fixtures.serve(Fixtures.LOOPBACK, Backends.memory(16 << 20));
                BlockDevice device = BlockDevice.open(target.devices().getFirst(), options)) {
            for (long block = 0; block <= last; block++) {
                Fixtures.read(device, block * BLOCK, BLOCK);
                assertThat(Files.size(file)).isLessThanOrEqualTo(MIN_TRACE_BYTES);
            }
            List<Long> blocks = Await.atMost(Fixtures.TIMEOUT)
                    .until(() -> blocksInACopyOf(file), found -> found.contains((long) last));

            assertThat(blocks.getFirst()).isBetween(1L, last - 300L);
            assertThat(blocks)
                    .isEqualTo(LongStream.rangeClosed(blocks.getFirst(), last)
                            .boxed()
                            .toList());
        }
        assertThat(directory.toFile().list()).containsExactlyInAnyOrder("trace", "copy");

        // A kill can cut a write to the file at any page boundary, so no pcapng block may cross one.
        byte[] whole = Files.readAllBytes(file);
        ByteBuffer blocks = ByteBuffer.wrap(whole);
        for (int at = 0; at < whole.length; at += blocks.getInt(at + 4)) {
            assertThat(at % BLOCK + blocks.getInt(at + 4)).isLessThanOrEqualTo(BLOCK);
        }
    }

    @Test
    void aTraceThatACrashCutShortIsContinuedAndMayBeShared() throws Exception {
        Path file = directory.resolve("trace");
        Options options = Options.builder().traceFile(file).build();
        try (Target target = Fixtures.serve(Fixtures.LOOPBACK, Backends.memory(1 << 20))) {
            URI address = target.devices().getFirst();
            assertThatIOException().isThrownBy(() -> BlockDevice.open(address.resolve("/typo"), options));
            byte[] whole = Files.readAllBytes(file);
            Files.write(file, Arrays.copyOf(whole, whole.length - 7));
            try (BlockDevice second = BlockDevice.open(address, options)) {
                BlockDevice.open(address, options).close();
                Fixtures.read(second, 5 * BLOCK, BLOCK);
            }
        }

        List<Packet> packets = decode(file);
        assertThat(packets).anyMatch(packet -> packet.comment.endsWith("subsystem 'typo'"));
        assertThat(blockCommands(packets)).containsExactly("0x02 at 5");
    }

    @Test
    void noOtherFileIsChanged() throws Exception {
        try (Target target = Fixtures.serve(Fixtures.LOOPBACK, Backends.memory(1 << 20))) {
            URI service = target.listeners().getFirst();
            Path trace = directory.resolve("trace");
            Discovery.list(service, Options.builder().traceFile(trace).build());
            byte[] imageThatBeginsWithATrace = Arrays.copyOf(Files.readAllBytes(trace), 1 << 20);

            for (byte[] content : List.of(new byte[] {1}, new byte[BLOCK], imageThatBeginsWithATrace)) {
                Path file = Files.write(directory.resolve("disk"), content);
                assertRefused(service, file, "something other than an nvmf4j trace");
                assertThat(file).hasBinaryContent(content);
            }
            try (Backend _ = Backends.file(directory.resolve("disk")).open()) {
                assertRefused(service, directory.resolve("disk"), "it is in use");
            }
            assertRefused(service, directory, "not a regular file");
            assertRefused(service, directory.resolve("no/trace"), "does not exist");
        }
    }

    private static void assertRefused(URI service, Path file, String reason) {
        assertThatIOException()
                .isThrownBy(() -> Discovery.list(
                        service, Options.builder().traceFile(file).build()))
                .withMessageContainingAll("cannot trace to", file.toString(), reason);
    }

    private void assertShowsTheSession(String transport) throws Exception {
        for (String end : List.of("host", "target")) {
            Path file = directory.resolve(end);
            List<Packet> packets = decode(file);
            assertThat(blockCommands(packets)).containsExactly("0x01 at 3", "0x01 at 16", "0x02 at 17");
            assertThat(packets).extracting(Packet::transport).containsOnly(transport);
            assertThat(packets).extracting(Packet::malformed).containsOnly("");
            assertThat(packets).extracting(Packet::status).containsOnly("", "0x0000");
            assertThat(String.join("\n", packets.stream().map(Packet::summary).toList()))
                    .contains("Connect", "Authentication Send", "Identify", "NVMe Flush", "CQE for Read")
                    .contains("opening queue 1 of nvme+" + transport, TraceProgram.HOST, Fixtures.NQN);

            // Each packet is a command or a response without data, or a comment. So the trace cannot hold an
            // authentication challenge.
            assertThat(packets).extracting(Packet::lengthBytes).containsOnly(0, 24, 72);
            assertThat(packets)
                    .filteredOn(packet -> packet.lengthBytes == 0)
                    .extracting(Packet::comment)
                    .allMatch(note -> note.matches("(opening queue|host 'nqn|closed by|disconnected:)\\p{Print}*"));
            String content = Files.readString(file, ISO_8859_1);
            assertThat(content)
                    .doesNotContain(Character.toString(TraceProgram.DATA).repeat(8));
            for (String key : Set.of(TraceProgram.KEY, TraceProgram.CONTROLLER_KEY)) {
                String encoded = key.substring(10, 22);
                assertThat(content)
                        .doesNotContain(encoded, new String(Base64.getDecoder().decode(encoded), ISO_8859_1));
            }
        }
    }

    private List<Long> blocksInACopyOf(Path trace) throws IOException, InterruptedException {
        return decode(Files.write(directory.resolve("copy"), Files.readAllBytes(trace))).stream()
                .filter(packet -> !packet.block.isEmpty())
                .map(packet -> Long.decode(packet.block))
                .toList();
    }

    private static List<String> blockCommands(List<Packet> packets) {
        return packets.stream()
                .filter(packet -> !packet.block.isEmpty())
                .map(packet -> packet.opcode + " at " + Long.decode(packet.block))
                .toList();
    }

    private List<Packet> decode(Path file) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(List.of("tshark", "-n", "-r", file.toString(), "-T", "fields"));
        Packet.FIELDS.forEach(field -> command.addAll(List.of("-e", field)));
        ProcessBuilder tshark = new ProcessBuilder(command);
        tshark.environment().put("WIRESHARK_CONFIG_DIR", directory.toString());
        return Programs.output(tshark)
                .lines()
                .filter(line -> line.contains("\t"))
                .map(Packet::parse)
                .toList();
    }
}
