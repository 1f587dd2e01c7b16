package io.nvmf4j.cli.doctor;

import io.nvmf4j.cli.doctor.DoctorReport.Finding;
import io.nvmf4j.cli.doctor.DoctorReport.Severity;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.machine.IwarpPorts;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.IpAddresses;
import io.nvmf4j.daemon.config.ListenerConfig;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.storage.StorageCalls;
import io.nvmf4j.daemon.storage.StoragePaths;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.internal.sizing.TargetCapacity;
import io.nvmf4j.target.internal.sizing.TargetSizing;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Checks whether a configuration can work on this machine. It binds no port and locks no storage. */
record ConfigCheck(DoctorReport report, RdmaSetup setup, LockedMemory memory) {
    private static final Duration STORAGE_TIMEOUT = Duration.ofSeconds(10);

    /** Checks whether a target with the default settings could start on RDMA. */
    void defaults() {
        capacity(Config.Settings.DEFAULTS, 1);
    }

    /** {@code rdma} is true if the configuration has RDMA listeners and this machine has a working port. */
    void check(Config config, boolean rdma) throws IOException {
        for (ListenerConfig configured : config.listeners()) {
            Endpoint listener = configured.endpoint();
            if (rdma || listener.transport() != TransportType.RDMA) {
                listener(listener);
            } else {
                report.unchecked("listeners", listener + " needs RDMA");
            }
        }
        new IwarpPorts(setup.machine())
                .checkListeners(config.listeners().stream()
                        .map(ListenerConfig::endpoint)
                        .toList())
                .forEach(clash -> report.found("listeners", Severity.FAULT, clash));
        report.unchecked("listeners", "whether each port is free, since a target may be running");
        if (rdma) {
            List<String> hosts = config.listeners().stream()
                    .map(ListenerConfig::endpoint)
                    .filter(endpoint -> endpoint.transport() == TransportType.RDMA)
                    .map(Endpoint::host)
                    .toList();
            capacity(config.settings(), TargetSizing.devicesOf(hosts, adapters().size()));
        }
        config.settings().cpus().ifPresent(this::cpus);
        storage(config);
    }

    /** A CPU that is only forbidden is a warning, because a service may be allowed other CPUs than this command is. */
    private void cpus(CpuList cpus) {
        CpuTopology topology = CpuTopology.ofProcess();
        try {
            var _ = topology.pin(cpus);
            report.ok("cpus", "reactors can be pinned to " + cpus);
        } catch (IllegalArgumentException e) {
            report.found(
                    "cpus",
                    cpus.without(topology.online()).isEmpty() ? Severity.WARNING : Severity.FAULT,
                    FailureCause.CONFIGURATION.seen(
                            "a target started like this command would refuse its cpus",
                            String.valueOf(e.getMessage())));
        }
    }

    private void listener(Endpoint listener) throws IOException {
        InetAddress address = IpAddresses.parse(listener.host()).orElse(null);
        if (address == null) {
            report.unchecked("listeners", listener + " has a name, which is looked up when the target starts");
            return;
        }
        Optional<Diagnosis> fault =
                listener.transport() == TransportType.RDMA ? setup.checkListenAddress(address) : Optional.empty();
        if (IpAddresses.isMissing(listener.host())) {
            report.warning(
                    "listeners",
                    FailureCause.NOT_LOCAL,
                    "a target would wait for the address of " + listener,
                    "choose one that 'ip address' shows, or add it with 'ip address add'");
        } else if (fault.isPresent()) {
            report.found("listeners", Severity.FAULT, fault.get());
        } else {
            report.ok("listeners", listener.toString());
        }
    }

    private void capacity(Config.Settings settings, int devices) {
        try {
            TransportSpec spec = settings.transport().spec();
            TargetCapacity capacity = TargetCapacity.of(
                    memory,
                    devices,
                    settings.reactorSpec(),
                    settings.maxQueues().orElse(TargetLimits.DEFAULT_MAX_QUEUES),
                    settings.maxTransferBytes().orElse(TargetLimits.DEFAULT_TRANSFER_BYTES),
                    spec);
            report.ok("capacity", "a target has, on RDMA, " + capacity.sizing().describe());
            Transport rdma = Platform.system().transport(TransportType.RDMA);
            for (RdmaDeviceInfo device : adapters()) {
                report.ok(
                        "capacity",
                        capacity.describe(device.name(), rdma.targetCosts(device, spec.rdma(null), memory)));
            }
        } catch (IOException e) {
            report.found(
                    "capacity", Severity.FAULT, DoctorReport.diagnose(e, FailureCause.NO_LIBRARY, "reinstall nvmf4j"));
        }
    }

    private List<RdmaDeviceInfo> adapters() {
        return report.devices.stream().flatMap(device -> device.info().stream()).toList();
    }

    /** Checks the storage on other threads, because it may hang. */
    private void storage(Config config) {
        List<NamespaceConfig> namespaces = config.namespaces().toList();
        List<CompletableFuture<Optional<Finding>>> checks = namespaces.stream()
                .map(namespace -> Futures.background(() -> namespace.storage().isPath()
                        ? checkPath(namespace, config.lineOf(namespace))
                        : Optional.<Finding>empty()))
                .toList();
        Futures.awaitAll(checks, STORAGE_TIMEOUT);
        for (int i = 0; i < namespaces.size(); i++) {
            NamespaceConfig namespace = namespaces.get(i);
            String where = namespace.name() + ": " + namespace.storage().backend();
            try {
                Optional<Finding> found = StorageCalls.result(checks.get(i));
                if (found.isPresent()) {
                    report.found("storage", found.get().severity(), found.get().diagnosis());
                } else if (namespace.storage().isPath() || namespace.storage().isInMemory()) {
                    report.ok("storage", where);
                } else {
                    report.unchecked("storage", where + " is not opened");
                }
            } catch (IOException e) {
                Diagnosis failed = FailureCause.STORAGE.seen(where + ": " + e.getMessage(), "see the kernel log");
                report.found("storage", Severity.FAULT, failed);
            }
        }
    }

    private static Optional<Finding> checkPath(NamespaceConfig namespace, int line) {
        try {
            StoragePaths.requireUsable(namespace);
        } catch (IOException e) {
            return Optional.of(new Finding(
                    Severity.WARNING,
                    FailureCause.STORAGE.seen(
                            "a target would wait for " + namespace.name() + ": " + Failures.describe(e),
                            "create or attach it, or correct line " + line)));
        }
        Path path = namespace.path();
        Path needed = Files.notExists(path) ? path.resolveSibling(".").normalize() : path;
        boolean writes = !namespace.storage().readOnly() || !needed.equals(path);
        if (Files.isReadable(needed) && (!writes || Files.isWritable(needed))) {
            return Optional.empty();
        }
        return Optional.of(new Finding(
                Severity.FAULT,
                FailureCause.STORAGE.seen(
                        "this user cannot " + (writes ? "read and write " : "read ") + Text.quote(needed.toString())
                                + " for " + namespace.name(),
                        "run this as the target's user, or give that user access with chown or chmod")));
    }
}
