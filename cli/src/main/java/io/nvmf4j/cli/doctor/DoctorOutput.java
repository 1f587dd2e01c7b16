package io.nvmf4j.cli.doctor;

import io.nvmf4j.cli.doctor.DoctorReport.Finding;
import io.nvmf4j.cli.doctor.DoctorReport.Severity;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** The doctor's report as text and as JSON. */
record DoctorOutput(PrintStream out, RdmaSysfs machine) {
    void print(DoctorReport.Check check) {
        out.printf(Locale.ROOT, "%-10s %-15s %s%n", word(check.status()), check.name(), Text.printable(check.detail()));
    }

    void printFindings(DoctorReport report) {
        for (Finding finding : report.findings()) {
            Diagnosis diagnosis = finding.diagnosis();
            out.println();
            out.println(word(finding.severity()) + ": " + diagnosis.cause().id());
            out.println("  seen    " + Text.printable(diagnosis.seen()));
            out.println("  cause   " + diagnosis.cause().meaning());
            out.println("  remedy  " + Text.printable(remedy(diagnosis)));
        }
        out.println();
        out.println(count(report, Severity.FAULT) + ", " + count(report, Severity.WARNING));
    }

    private record ReportJson(
            boolean ok,
            List<FindingJson> findings,
            List<DoctorReport.Check> checks,
            List<DeviceJson> devices,
            Map<String, Long> counters)
            implements Json.Document {}

    private record FindingJson(String id, Severity severity, String seen, String cause, String remedy) {}

    private record DeviceJson(String name, @Json.Inline DeviceLimits limits, List<PortJson> ports) {}

    private record PortJson(
            int port,
            String kind,
            String state,
            Optional<Integer> mtu,
            List<InterfaceJson> interfaces,
            List<GidJson> gids) {}

    private record InterfaceJson(String name, Optional<Long> mtu) {}

    private record GidJson(int index, String address, String type, String interface_) {}

    void printJson(DoctorReport report) throws IOException {
        List<FindingJson> findings =
                report.findings().stream().map(DoctorOutput::toJson).toList();
        List<DeviceJson> devices = report.devices.stream().map(this::toJson).toList();
        Json.print(new ReportJson(!report.hasFault(), findings, report.checks, devices, report.counters), out);
    }

    private static FindingJson toJson(Finding finding) {
        Diagnosis found = finding.diagnosis();
        return new FindingJson(
                found.cause().id(),
                finding.severity(),
                found.seen(),
                found.cause().meaning(),
                remedy(found));
    }

    private DeviceJson toJson(DoctorReport.RdmaDevice device) {
        Optional<RdmaDeviceInfo> info = device.info();
        return new DeviceJson(
                device.name(),
                DeviceLimits.of(info),
                device.ports().stream().map(port -> toJson(port, info)).toList());
    }

    private PortJson toJson(RdmaSysfs.Port port, Optional<RdmaDeviceInfo> info) {
        List<InterfaceJson> interfaces = port.interfaces().stream()
                .map(name -> new InterfaceJson(name, machine.mtu(name)))
                .toList();
        List<GidJson> gids = port.gids().stream()
                .map(gid -> new GidJson(gid.index(), RdmaSysfs.show(gid.address()), gid.type(), gid.interfaceName()))
                .toList();
        Optional<Integer> mtu = info.map(known -> known.mtuBytes().get(port.number()));
        return new PortJson(port.number(), port.kind(), port.state(), mtu, interfaces, gids);
    }

    private static String remedy(Diagnosis diagnosis) {
        return Character.toLowerCase(diagnosis.remedy().charAt(0))
                + diagnosis.remedy().substring(1);
    }

    private static String count(DoctorReport report, Severity severity) {
        long count = report.findings().stream()
                .filter(finding -> finding.severity() == severity)
                .count();
        return (count == 0 ? "no" : Long.toString(count)) + " " + word(severity) + (count == 1 ? "" : "s");
    }

    private static String word(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
