package io.nvmf4j.cli.target;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.ReservationReport;
import io.nvmf4j.initiator.ReservationReport.Registrant;
import io.nvmf4j.initiator.ReservationType;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What an earlier release stored is served whole. The samples never change. */
class StoredFormatsTest {
    @TempDir
    Path directory;

    @Test
    void theFirstFormatsOfTheConfigurationTheKeyTheBackingFileAndTheReservations() throws Exception {
        copy(Path.of("../api/stored/1"));
        Options options = Options.builder()
                .hostNqn("nqn.2026-12.org.example:db1")
                .dhchapSecret(directory.resolve("db1.key"))
                .dhchapControllerSecret("DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:")
                .build();
        try (Running target = new Running(directory).start()) {
            URI uri = URI.create(target.listener() + "/" + Cli.NQN);
            assertThat(Discovery.list(URI.create(target.listener()), options))
                    .anyMatch(entry -> entry.nqn().equals(Cli.NQN) && entry.portId() == 7)
                    .anyMatch(entry -> entry.kind() == DiscoveryEntry.Kind.REFERRAL);
            hasItsNames(Discovery.describe(uri, options));
            try (BlockDevice disk = BlockDevice.open(uri, options)) {
                byte[] block = new byte[512];
                disk.read(5 * 512, block);
                assertThat(new String(block, US_ASCII)).startsWith("block 5 ");
                ReservationReport report = disk.reservations();
                assertThat(report.generation()).isEqualTo(2);
                assertThat(report.type()).contains(ReservationType.WRITE_EXCLUSIVE);
                assertThat(report.registrants())
                        .extracting(Registrant::hostId, Registrant::key, Registrant::holdsReservation)
                        .containsExactly(
                                tuple(UUID.fromString("11111111-2222-4333-8444-555555555555"), 0x11L, false),
                                tuple(UUID.fromString("99999999-2222-4333-8444-555555555555"), 0x22L, true));
            }
        }
    }

    @Test
    void aVolumeThatIsMissingAtTheFirstStartWithTheFirstFormatIsNotCreatedBlank() throws Exception {
        copy(Path.of("../api/stored/1"));
        Files.delete(directory.resolve("disk.img"));
        for (int run = 0; run < 2; run++) {
            try (Running target = new Running(directory)) {
                target.write(Files.readString(target.file).replace("create = false", "create = true"));
                assertThat(target.start().run("status").out()).contains("was served before and is missing");
            }
        }
        assertThat(directory.resolve("disk.img")).doesNotExist();
    }

    @Test
    void theFirstFormatOfAServedPath() throws Exception {
        copy(Path.of("../api/stored/2"));
        try (Running target = new Running(directory)) {
            target.write(
                    "[target]\nstate_dir = 'state'\n",
                    Running.LISTENER,
                    Running.subsystem("vol"),
                    Running.namespace(1, "/nonexistent/vol.img", "size = '1M'", "create = true"));
            assertThat(target.start().run("status").out()).contains("was served before and is missing");
        }
    }

    private static void hasItsNames(ControllerInfo controller) {
        assertThat(controller.serial() + "/" + controller.model() + "/" + controller.firmware())
                .isEqualTo("SAMPLE1/sample/r1");
        assertThat(controller.controllerId()).isBetween(100, 199);
        assertThat(controller.maxTransferBytes()).isEqualTo(64 << 10);
        NamespaceInfo namespace = controller.namespaces().getFirst();
        assertThat(namespace.nsid()).isEqualTo(3);
        assertThat(namespace.blockCount()).isEqualTo(8);
        assertThat(namespace.uuid()).contains(UUID.fromString("0e5c1c9a-7a57-4d0e-9b51-3f6f2d8a4c01"));
        assertThat(namespace.nguid()).isEmpty();
        assertThat(namespace.anaState()).contains("non-optimized");
    }

    private void copy(Path sample) throws IOException {
        try (Stream<Path> files = Files.walk(sample)) {
            for (Path file : files.skip(1).toList()) {
                Files.copy(file, directory.resolve(sample.relativize(file)), StandardCopyOption.REPLACE_EXISTING);
            }
        }
    }
}
