package io.nvmf4j.target.internal.admin;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Field;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.HealthLog;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetSubsystem;
import io.nvmf4j.target.internal.nvm.NvmCommand;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.Reply;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.stats.IoCounters;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Answers Get Log Page, on the control reactor. */
final class LogPages {
    private static final int ERROR_ENTRY_BYTES = 64;

    // The Firmware Slot Information log: Active Firmware Info (AFI) and Firmware Revision for Slot 1 (FRS1).
    private static final int FIRMWARE_BYTES = 512;
    private static final Field ACTIVE_FIRMWARE_SLOT = new Field(0, 1);
    private static final Field FIRST_FIRMWARE_SLOT = new Field(8, 8);

    // The Commands Supported and Effects log: an entry for each admin opcode, then for each I/O opcode. The bits of an
    // entry are Command Supported (CSUPP) and Logical Block Content Change (LBCC).
    private static final int EFFECTS_BYTES = 4096;
    private static final int OPCODES = 256;
    private static final int SUPPORTED = 1;
    private static final int CHANGES_DATA = 2;

    private LogPages() {}

    /** Any aligned piece of a log may be read, and zeroes follow its end. */
    static Reply answer(Command command, Controller controller, Registry registry) {
        boolean aboutDiscovery = Admin.logId(command) == Admin.LOG_DISCOVERY;
        if (aboutDiscovery != controller.subsystem.isDiscovery()) {
            return Reply.refuse(Status.INVALID_FIELD);
        }
        Reply whole = switch (Admin.logId(command)) {
            case Admin.LOG_DISCOVERY ->
                Reply.of(registry.discoveryLog(controller).encode());
            // No completion sets the More bit, so the Error Information log has no entries.
            case Admin.LOG_ERRORS -> Reply.of(zeroes(ERROR_ENTRY_BYTES));
            case Admin.LOG_HEALTH -> health(command.nsid(), controller.subsystem);
            case Admin.LOG_FIRMWARE ->
                Reply.of(firmware(controller.subsystem.spec().firmware()));
            case Admin.LOG_CHANGED_NAMESPACES ->
                Reply.of(Identify.namespaceList(controller.events.changedNamespaces()));
            case Admin.LOG_COMMAND_EFFECTS -> Reply.of(effects());
            case Admin.LOG_ANA -> Reply.of(ana(controller, Admin.logParameter(command), registry.generation()));
            case Admin.LOG_RESERVATIONS ->
                Admin.logOffsetBytes(command) == 0
                        ? Reply.of(controller.events.reservationNotices.takePage())
                        : Reply.refuse(Status.INVALID_FIELD);
            default -> Reply.refuse(Status.INVALID_FIELD);
        };
        MemorySegment page = whole.data();
        long offsetBytes = Admin.logOffsetBytes(command);
        if (page == null) {
            return whole;
        }
        return offsetBytes < 0 || offsetBytes % 4 != 0 || offsetBytes > page.byteSize()
                ? Reply.refuse(Status.INVALID_FIELD)
                : Reply.of(page.asSlice(offsetBytes));
    }

    private static Reply health(int nsid, TargetSubsystem subsystem) {
        TargetNamespace one = subsystem.namespace(nsid);
        if (one == null && nsid != 0 && nsid != Command.ALL_NAMESPACES) {
            return Reply.refuse(Status.INVALID_NAMESPACE);
        }
        List<TargetNamespace> all = one == null ? subsystem.namespaces() : List.of(one);
        IoCounters total = one == null ? new IoCounters().add(subsystem.past) : new IoCounters();
        all.forEach(namespace -> total.add(namespace.stats.total()));
        MemorySegment page = zeroes(HealthLog.BYTES);
        if (all.stream().anyMatch(namespace -> namespace.flushFailure().isPresent())) {
            HealthLog.CRITICAL_WARNING.set(page, HealthLog.RELIABILITY_DEGRADED);
        }
        HealthLog.AVAILABLE_SPARE.set(page, 100);
        HealthLog.DATA_UNITS_READ.set(page, Math.ceilDiv(total.readBytes, HealthLog.DATA_UNIT_BYTES));
        HealthLog.DATA_UNITS_WRITTEN.set(page, Math.ceilDiv(total.writtenBytes, HealthLog.DATA_UNIT_BYTES));
        HealthLog.READ_COMMANDS.set(page, total.reads);
        HealthLog.WRITE_COMMANDS.set(page, total.writes);
        HealthLog.MEDIA_ERRORS.set(page, total.errors);
        return Reply.of(page);
    }

    private static MemorySegment firmware(String revision) {
        MemorySegment page = zeroes(FIRMWARE_BYTES);
        ACTIVE_FIRMWARE_SLOT.set(page, 1);
        FIRST_FIRMWARE_SLOT.setSpacedText(page, revision);
        return page;
    }

    private static MemorySegment effects() {
        MemorySegment page = zeroes(EFFECTS_BYTES);
        for (int opcode : List.of(
                Opcode.GET_LOG_PAGE,
                Opcode.IDENTIFY,
                Opcode.ABORT,
                Opcode.SET_FEATURES,
                Opcode.GET_FEATURES,
                Opcode.ASYNC_EVENT_REQUEST,
                Opcode.KEEP_ALIVE,
                VendorExtension.END_CONTROLLER)) {
            page.setAtIndex(Wire.LE32, opcode, SUPPORTED);
        }
        for (int opcode = 0; opcode < OPCODES; opcode++) {
            NvmCommand command = NvmCommand.of(opcode);
            if (command != null) {
                page.setAtIndex(Wire.LE32, (long) OPCODES + opcode, SUPPORTED | (command.writes ? CHANGES_DATA : 0));
            }
        }
        return page;
    }

    /** Padded to the largest size that Identify implies, since a host may read that much in pieces. */
    private static MemorySegment ana(Controller controller, int parameter, long changeCount) {
        Map<Integer, List<Integer>> members = new TreeMap<>();
        Map<Integer, Integer> states = new HashMap<>();
        members.put(1, new ArrayList<>());
        for (TargetNamespace namespace : controller.subsystem.namespaces()) {
            members.computeIfAbsent(namespace.anaGroup, _ -> new ArrayList<>()).add(namespace.spec.nsid());
            states.put(namespace.anaGroup, controller.anaState(namespace));
        }
        boolean groupsOnly = (parameter & AnaLog.GROUPS_ONLY) != 0;
        List<AnaLog.Group> groups = members.entrySet().stream()
                .map(group -> new AnaLog.Group(
                        group.getKey(),
                        states.getOrDefault(group.getKey(), controller.listener.anaState(group.getKey())),
                        groupsOnly ? List.of() : group.getValue()))
                .toList();
        return zeroes((int) AnaLog.sizeBytes(TargetLimits.MAX_ANA_GROUP, TargetLimits.MAX_NSID))
                .copyFrom(new AnaLog(changeCount, groups).encode());
    }

    private static MemorySegment zeroes(int sizeBytes) {
        return MemorySegment.ofArray(new byte[sizeBytes]);
    }
}
