package io.nvmf4j.cli.doctor;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.Sysfs.Port;
import io.nvmf4j.daemon.text.Failures;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/** What the doctor has looked at and found. The main thread owns it. */
public final class Report {
    /** The worst first. */
    public enum Severity {
        /** What was asked for does not work. */
        FAULT,
        /** It works now, but something near it will not. */
        WARNING,
        /** Nothing needs doing, unless the reader wanted that feature. */
        NOTE
    }

    public enum Status {
        OK,
        FAILED,
        /** Not there, and not needed. */
        ABSENT,
        UNCHECKED
    }

    public record Check(String name, Status status, String detail) {}

    public record Finding(Severity severity, Diagnosis diagnosis) {}

    /** The adapter is empty if libibverbs cannot open the device. */
    public record Device(String name, Optional<RdmaDeviceInfo> adapter, List<Port> ports) {}

    private final Consumer<Check> onCheck;
    private final List<Check> checks = new ArrayList<>();
    private final List<Finding> findings = new ArrayList<>();
    private final List<Device> devices = new ArrayList<>();
    private final Map<String, Long> counters = new LinkedHashMap<>();

    /** {@code onCheck} hears of each check as it ends, since a probe can wait a long time. */
    public Report(Consumer<Check> onCheck) {
        this.onCheck = onCheck;
    }

    /** A failure's own diagnosis, or else its message under the given cause. */
    public static Diagnosis diagnose(Exception failure, FailureCause otherwise, String remedy) {
        return Diagnosis.of(failure).orElseGet(() -> otherwise.seen(Failures.describe(failure), remedy));
    }

    public void ok(String name, String detail) {
        add(new Check(name, Status.OK, detail));
    }

    public void unchecked(String name, String why) {
        add(new Check(name, Status.UNCHECKED, why));
    }

    /** A check that did not pass. */
    public void found(String name, Severity severity, Diagnosis diagnosis) {
        add(new Check(
                name,
                severity == Severity.NOTE ? Status.ABSENT : Status.FAILED,
                diagnosis.cause().id()));
        // The probe can meet what a look at the machine foresaw. There is only one memlock limit, whoever meets it.
        List<Finding> same = findings.stream()
                .filter(earlier -> earlier.diagnosis.equals(diagnosis)
                        || (diagnosis.cause() == FailureCause.MEMLOCK
                                && earlier.diagnosis.cause() == FailureCause.MEMLOCK))
                .toList();
        if (same.stream().allMatch(earlier -> earlier.severity.compareTo(severity) > 0)) {
            findings.removeAll(same);
            findings.add(new Finding(severity, diagnosis));
        }
    }

    public boolean hasFault() {
        return findings.stream().anyMatch(finding -> finding.severity == Severity.FAULT);
    }

    public List<Check> checks() {
        return List.copyOf(checks);
    }

    public List<Finding> findings() {
        return findings.stream().sorted(Comparator.comparing(Finding::severity)).toList();
    }

    public List<Device> devices() {
        return List.copyOf(devices);
    }

    /** How far each error counter rose during the reads. */
    public Map<String, Long> counters() {
        return new LinkedHashMap<>(counters);
    }

    void add(Device device) {
        devices.add(device);
    }

    void count(Map<String, Long> rises) {
        counters.putAll(rises);
    }

    private void add(Check check) {
        checks.add(check);
        onCheck.accept(check);
    }
}
