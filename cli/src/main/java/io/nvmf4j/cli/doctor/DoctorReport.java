package io.nvmf4j.cli.doctor;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs.Port;
import io.nvmf4j.daemon.text.Failures;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/** The checks that the doctor has made, and its findings. */
final class DoctorReport {
    /** The worst first. */
    enum Severity {
        /** What was asked for does not work. */
        FAULT,
        /** It works now, but is likely to fail in related use. */
        WARNING,
        /** Nothing needs doing, unless the reader wanted that feature. */
        NOTE
    }

    enum Status {
        OK,
        FAILED,
        /** Not there, and not needed. */
        ABSENT,
        UNCHECKED
    }

    record Check(String name, Status status, String detail) {}

    record Finding(Severity severity, Diagnosis diagnosis) {}

    /** {@code info} is empty if libibverbs cannot open the device. */
    record RdmaDevice(String name, Optional<RdmaDeviceInfo> info, List<Port> ports) {}

    final List<Check> checks = new ArrayList<>();
    final List<RdmaDevice> devices = new ArrayList<>();

    /** How far each error counter rose during the reads. */
    final Map<String, Long> counters = new LinkedHashMap<>();

    private final List<Finding> findings = new ArrayList<>();
    private final Consumer<Check> onCheck;

    /** {@code onCheck} is called as each check ends, so that a slow probe shows progress. */
    DoctorReport(Consumer<Check> onCheck) {
        this.onCheck = onCheck;
    }

    /** Returns the diagnosis that the exception carries, or else makes one of its message and the given cause. */
    static Diagnosis diagnose(Exception failure, FailureCause otherwise, String remedy) {
        return Diagnosis.of(failure).orElseGet(() -> otherwise.seen(Failures.describe(failure), remedy));
    }

    void ok(String name, String detail) {
        add(new Check(name, Status.OK, detail));
    }

    void unchecked(String name, String why) {
        add(new Check(name, Status.UNCHECKED, why));
    }

    void warning(String name, FailureCause cause, String seen, String remedy) {
        found(name, Severity.WARNING, cause.seen(seen, remedy));
    }

    /** Records a check that did not pass. */
    void found(String name, Severity severity, Diagnosis diagnosis) {
        add(new Check(
                name,
                severity == Severity.NOTE ? Status.ABSENT : Status.FAILED,
                diagnosis.cause().id()));
        // The machine check and the probe can find the same problem. Keep the more severe finding. All memlock findings
        // count as the same, because there is one limit.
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

    boolean hasFault() {
        return findings.stream().anyMatch(finding -> finding.severity == Severity.FAULT);
    }

    List<Finding> findings() {
        return findings.stream().sorted(Comparator.comparing(Finding::severity)).toList();
    }

    private void add(Check check) {
        checks.add(check);
        onCheck.accept(check);
    }
}
