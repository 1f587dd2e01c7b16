package io.nvmf4j.cli.doctor;

import io.nvmf4j.cli.doctor.DoctorReport.Finding;
import io.nvmf4j.cli.doctor.DoctorReport.Severity;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.proto.Text;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;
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

    Json toJson(DoctorReport report) {
        List<Json> checks = report.checks().stream()
                .map(check -> new Json()
                        .put("name", check.name())
                        .put("status", word(check.status()))
                        .put("detail", check.detail()))
                .toList();
        return new Json()
                .put("ok", !report.hasFault())
                .put(
                        "findings",
                        report.findings().stream().map(DoctorOutput::toJson).toList())
                .put("checks", checks)
                .put("devices", report.devices().stream().map(this::toJson).toList())
                .put("counters", report.counters());
    }

    private static Json toJson(Finding finding) {
        return new Json()
                .put("id", finding.diagnosis().cause().id())
                .put("severity", word(finding.severity()))
                .put("seen", finding.diagnosis().seen())
                .put("cause", finding.diagnosis().cause().meaning())
                .put("remedy", remedy(finding.diagnosis()));
    }

    private Json toJson(DoctorReport.Device device) {
        Optional<RdmaDeviceInfo> adapter = device.adapter();
        return new Json()
                .put("name", device.name())
                .put("max_qp", adapter.map(RdmaDeviceInfo::queuePairs))
                .put("max_cq", adapter.map(RdmaDeviceInfo::completionQueues))
                .put("max_cqe", adapter.map(RdmaDeviceInfo::completionEntries))
                .put("max_mr", adapter.map(RdmaDeviceInfo::regions))
                .put("max_sge", adapter.map(RdmaDeviceInfo::gatherEntries))
                .put("max_qp_init_rd_atom", adapter.map(RdmaDeviceInfo::readsInFlight))
                .put("max_queue_entries", adapter.map(RdmaDeviceInfo::queueEntries))
                .put("lacks", adapter.map(RdmaDeviceInfo::lacks))
                .put(
                        "ports",
                        device.ports().stream()
                                .map(port -> toJson(port, adapter))
                                .toList());
    }

    private Json toJson(RdmaSysfs.Port port, Optional<RdmaDeviceInfo> adapter) {
        List<Json> interfaces = port.interfaces().stream()
                .map(name -> new Json().put("name", name).put("mtu", machine.mtu(name)))
                .toList();
        List<Json> gids = port.gids().stream()
                .map(gid -> new Json()
                        .put("index", gid.index())
                        .put("address", RdmaSysfs.show(gid.address()))
                        .put("type", gid.type())
                        .put("interface", gid.interfaceName()))
                .toList();
        return new Json()
                .put("port", port.number())
                .put("kind", port.kind())
                .put("state", port.state())
                .put("mtu", adapter.map(known -> known.mtuBytes().get(port.number())))
                .put("interfaces", interfaces)
                .put("gids", gids);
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
