package io.nvmf4j.cli.doctor;

import static java.util.stream.Collectors.joining;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.file.EngineSelector;
import io.nvmf4j.cli.doctor.DoctorReport.Severity;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.IwarpPorts;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.machine.RdmaSysfs.Port;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Checks this machine's RDMA devices, memlock limit and engines. It sends no traffic. */
record MachineCheck(DoctorReport report, RdmaSetup setup, LockedMemory memory) {
    private static final int MAX_SHOWN_GIDS = 8;

    /** Returns whether some port can carry RDMA. Having no device is a fault only if RDMA is wanted. */
    boolean rdma(boolean wanted) throws IOException {
        List<String> devices = setup.machine().devices();
        Severity lack = wanted || !devices.isEmpty() ? Severity.FAULT : Severity.NOTE;
        Optional<List<RdmaDeviceInfo>> adapters = libraries(lack);
        for (String device : devices) {
            report.devices.add(new DoctorReport.RdmaDevice(
                    device,
                    adapters.orElse(List.of()).stream()
                            .filter(info -> info.name().equals(device))
                            .findFirst(),
                    setup.ports().stream()
                            .filter(port -> port.device().equals(device))
                            .toList()));
        }
        Optional<Diagnosis> fault = setup.checkMachine();
        fault.ifPresentOrElse(
                found -> report.found("devices", lack, found), () -> report.ok("devices", String.join(", ", devices)));
        if (fault.isPresent() || adapters.isEmpty()) {
            if (!devices.isEmpty()) {
                report.unchecked("ports", "no device can be opened");
            }
            return false;
        }
        boolean works = ports();
        new IwarpPorts(setup.machine())
                .checkPortMapper()
                .ifPresent(found -> report.found("ports", Severity.WARNING, found));
        return works;
    }

    void memlock() {
        String limit = "the memlock limit is " + Text.bytes(memory.limitBytes());
        if (memory.limitBytes() == LockedMemory.UNLIMITED) {
            report.ok("memlock", "no limit applies to this process");
        } else if (memory.limitBytes() >= LockedMemory.ENOUGH_BYTES) {
            report.ok("memlock", limit + ", to which both ends size themselves");
        } else {
            report.warning(
                    "memlock",
                    FailureCause.MEMLOCK,
                    limit + ", this process lacks CAP_IPC_LOCK, and RDMA may need "
                            + Text.bytes(LockedMemory.ENOUGH_BYTES),
                    LockedMemory.REMEDY);
        }
    }

    /** An unavailable engine is a fault only if the configuration names it. */
    void engines(Set<String> demanded) {
        List<Engine> working = new ArrayList<>();
        Map<Engine, String> failures = new LinkedHashMap<>();
        for (Engine engine : List.of(Engine.IO_URING, Engine.LIBAIO)) {
            try {
                EngineSelector.checkAvailable(engine);
                working.add(engine);
            } catch (IOException e) {
                failures.put(engine, String.valueOf(e.getMessage()));
            }
        }
        working.add(Engine.FILE);
        failures.forEach((engine, why) -> {
            boolean named = demanded.contains(engine.toString());
            report.found(
                    "engines",
                    named ? Severity.FAULT : Severity.NOTE,
                    FailureCause.ENGINE.seen(
                            why,
                            named
                                    ? "make " + engine + " available, or set engine = \"auto\""
                                    : "none is needed, since a target uses " + working.getFirst() + " without "
                                            + engine));
        });
        report.ok(
                "engines",
                "files are served with the first that suits them of "
                        + working.stream().map(Engine::toString).collect(joining(", ")));
    }

    private Optional<List<RdmaDeviceInfo>> libraries(Severity lack) {
        try {
            List<RdmaDeviceInfo> adapters = setup.adapters();
            report.ok("libraries", "libibverbs and librdmacm load");
            return Optional.of(adapters);
        } catch (IOException e) {
            report.found("libraries", lack, DoctorReport.diagnose(e, FailureCause.NO_LIBRARY, "reinstall rdma-core"));
            return Optional.empty();
        }
    }

    /**
     * Returns whether any port works. If one does, the others are only notes. If none does, the ports that are up are
     * the faults, or all ports if none is up.
     */
    private boolean ports() throws IOException {
        List<Diagnosis> closed = new ArrayList<>();
        List<Diagnosis> idle = new ArrayList<>();
        boolean works = false;
        for (DoctorReport.RdmaDevice device : report.devices) {
            device.info().ifPresent(this::describe);
            Optional<Diagnosis> fault = setup.checkDevice(device.name());
            fault.ifPresent(closed::add);
            for (Port port : fault.isPresent() ? List.<Port>of() : device.ports()) {
                Optional<Diagnosis> unusable = setup.checkPort(port);
                unusable.ifPresentOrElse(idle::add, () -> describe(port, device));
                works |= unusable.isEmpty();
            }
        }
        for (Diagnosis fault : closed) {
            report.found("devices", works ? Severity.WARNING : Severity.FAULT, fault);
        }
        boolean anyUp = !closed.isEmpty() || idle.stream().anyMatch(fault -> fault.cause() != FailureCause.PORT_DOWN);
        for (Diagnosis fault : idle) {
            boolean spare = works || (anyUp && fault.cause() == FailureCause.PORT_DOWN);
            report.found("ports", spare ? Severity.NOTE : Severity.FAULT, fault);
        }
        return works;
    }

    private void describe(RdmaDeviceInfo info) {
        report.ok(
                "limits",
                info.name() + ": " + info.queuePairs() + " queue pairs for queues of up to "
                        + info.queueEntries() + " entries, " + info.completionQueues() + " completion queues of "
                        + info.completionEntries() + ", " + info.regions() + " regions, "
                        + info.readsInFlight() + " READs in flight");
        info.lacks().forEach(lack -> report.ok("limits", info.name() + " lacks " + lack));
    }

    private void describe(Port port, DoctorReport.RdmaDevice device) {
        String links = port.interfaces().stream()
                .map(name -> name
                        + setup.machine()
                                .mtu(name)
                                .map(mtu -> " (MTU " + mtu + ")")
                                .orElse(""))
                .collect(joining(", "));
        report.ok(
                "ports",
                port.name() + ": " + port.kind() + ", " + port.rate()
                        + device.info()
                                .map(info -> info.mtuBytes().get(port.number()))
                                .map(mtu -> ", RDMA MTU " + mtu)
                                .orElse("")
                        + (links.isEmpty() ? ", with no IP interface" : ", on " + links));
        if (port.isRoce()) {
            report.ok(
                    "gids",
                    port.name() + ": "
                            + port.gids().stream()
                                    .limit(MAX_SHOWN_GIDS)
                                    .map(gid -> RdmaSysfs.show(gid.address()) + " (" + gid.type() + ", "
                                            + gid.interfaceName() + ")")
                                    .collect(joining(", "))
                            + (port.gids().size() > MAX_SHOWN_GIDS ? " and more" : ""));
        }
    }
}
