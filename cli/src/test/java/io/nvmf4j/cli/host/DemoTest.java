package io.nvmf4j.cli.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.MadeUpMachine;
import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.core.machine.RdmaSysfs;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine;

/** The RDMA devices are a made-up sysfs tree, so that the demo stays on loopback on any machine. */
class DemoTest {
    @TempDir
    Path root;

    @TempDir
    Path temporary;

    private Cli demo(String... args) throws Exception {
        Cli cli = new Cli();
        cli.environment.put("TMPDIR", temporary.toString());
        StderrLog.configure(cli.console().err(), false);
        assertThat(CommandLine.populateCommand(new DemoCommand(new RdmaSysfs(root)), args)
                        .run(cli.console()))
                .isZero();
        assertThat(temporary).isEmptyDirectory();
        return cli;
    }

    @Test
    void withoutADeviceItUsesTcpAndSaysSo() throws Exception {
        assertThat(demo("--time", "0.1").out())
                .contains("TCP on loopback, because this machine has no RDMA device", "16 MiB written", "IOPS")
                .contains("BlockDevice.open(", "nvme connect -t tcp -a 127.0.0.1 -s 4420");
    }

    @Test
    void aDeviceWithoutAnAddressIsNamed() throws Exception {
        new MadeUpMachine(root).device("mlx5_0", "absent0");
        Cli cli = demo("--time", "0.1", "--json");
        assertThat(cli.json()).containsEntry("/transport", "tcp").containsEntry("/verified_bytes", "16777216");
        assertThat(cli.json().get("/reason")).contains("no interface of mlx5_0");
        assertThat(cli.number("/depth_32/iops")).isPositive();
    }

    @Test
    void itTriesTheAddressesOfADevicesInterface() throws Exception {
        new MadeUpMachine(root).device("rxe0", "lo");
        assertThat(RdmaSysfs.addresses(new RdmaSysfs(root).ports()).getFirst().host())
                .isEqualTo("127.0.0.1");
        assertThat(demo("--time", "0.1", "--json").json().get("/reason")).startsWith("rxe0 at 127.0.0.1 (lo) ");
    }
}
