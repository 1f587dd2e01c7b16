package io.nvmf4j.cli.doctor;

import static java.util.stream.Collectors.toSet;

import io.nvmf4j.cli.doctor.DoctorReport.Severity;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.cli.options.DeviceAddress;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigFile;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Chooses the checks that the arguments call for, and runs them. */
@Command(
        name = "doctor",
        header = "Find what is wrong with this machine, a configuration or the path to a target.",
        description = "Says what it saw, the likely cause and the remedy, and what it could not check. It changes"
                + " nothing, never writes to a namespace, and contacts only the address given. The exit status is 1 if"
                + " it finds a fault, and 2 if the configuration file has errors.")
public final class DoctorCommand extends Subcommand {
    @Parameters(
            paramLabel = "URI",
            arity = "0..1",
            description = "A target to connect to and read from: " + DeviceAddress.URI_HELP)
    private @Nullable String uri;

    @Option(
            names = "--config",
            paramLabel = "FILE",
            description = "Also check that this configuration fits this machine and user.")
    private @Nullable Path configPath;

    @Mixin
    private DeviceAddress address = new DeviceAddress();

    @Mixin
    private HostOptions host = new HostOptions();

    private final RdmaSetup setup;
    private final Supplier<LockedMemory> memory;

    public DoctorCommand() {
        this(thisMachine(), LockedMemory::ofProcess);
    }

    public DoctorCommand(RdmaSetup setup, Supplier<LockedMemory> memory) {
        this.setup = setup;
        this.memory = memory;
    }

    /** This machine's RDMA devices. Nothing is read or loaded until they are asked for. */
    public static RdmaSetup thisMachine() {
        return new RdmaSetup(
                RdmaSysfs.SYSTEM,
                () -> Platform.system().transport(TransportType.RDMA).adapters());
    }

    @Override
    protected int run() throws IOException {
        NvmeUri target = uri != null || address.inFlags() ? NvmeUri.of(address.resolve(uri)) : null;
        Options options = host.applyTo(Options.builder()).build();
        StderrLog.showFrom(Level.WARNING);
        DoctorOutput output = new DoctorOutput(console.out(), setup.machine());
        DoctorReport report = new DoctorReport(json ? _ -> {} : output::print);
        Optional<Config> config = configPath == null ? Optional.empty() : read(configPath, report);
        boolean badFile = configPath != null && config.isEmpty();
        if (!badFile) {
            examine(report, config, target, options);
        }
        if (json) {
            output.printJson(report);
        } else {
            output.printFindings(report);
        }
        return badFile ? ExitStatus.USAGE : report.hasFault() ? ExitStatus.FAILED : ExitStatus.OK;
    }

    private void examine(DoctorReport report, Optional<Config> config, @Nullable NvmeUri target, Options options)
            throws IOException {
        MachineCheck machine = new MachineCheck(report, setup, memory.get());
        ConfigCheck configCheck = new ConfigCheck(report, setup, memory.get());
        boolean machineOnly = target == null && config.isEmpty();
        boolean connectsByRdma = target != null && target.endpoint().transport() == TransportType.RDMA;
        boolean listensOnRdma = config.stream()
                .flatMap(given -> given.listeners().stream())
                .anyMatch(listener -> listener.endpoint().transport() == TransportType.RDMA);
        boolean rdma = false;
        if (machineOnly || connectsByRdma || listensOnRdma) {
            rdma = machine.rdma(!machineOnly);
        } else {
            report.unchecked("devices", "only TCP was asked for");
        }
        if (rdma) {
            machine.memlock();
        }
        if (machineOnly) {
            if (rdma) {
                configCheck.defaults();
            }
            machine.engines(Set.of());
            report.unchecked("connect", "give a URI to try a target");
        }
        if (config.isPresent()) {
            machine.engines(config.get()
                    .namespaces()
                    .map(namespace -> namespace.storage().engine())
                    .collect(toSet()));
            configCheck.check(config.get(), rdma && listensOnRdma);
        }
        if (connectsByRdma && !rdma) {
            report.unchecked("connect", "this machine cannot use RDMA");
        } else if (target != null) {
            new TargetProbe(report, setup, target, options).run();
        }
    }

    private static Optional<Config> read(Path path, DoctorReport report) {
        ConfigFile file = ConfigFile.read(path);
        file.problems()
                .all()
                .forEach(problem -> report.found(
                        "configuration",
                        problem.error() ? Severity.FAULT : Severity.WARNING,
                        FailureCause.CONFIGURATION.seen(problem.message(), "edit " + problem.place())));
        file.config().ifPresent(_ -> report.ok("configuration", path.toString()));
        return file.config();
    }
}
