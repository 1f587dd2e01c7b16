package io.nvmf4j.target.internal.admin;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.nvm.MultiStepCopy;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.Reply;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.UUID;

/** Answers Identify. */
final class Identify {
    static final int VERSION = Property.version(1, 4);

    private static final int SHUTDOWN_MICROS = 30_000_000;
    private static final int ANA_TRANSITION_SECONDS = 10;
    private static final int ALL_ANA_STATES = 0x1F;
    private static final int ONE_READ_ONLY_FIRMWARE_SLOT = 0x3;

    private Identify() {}

    static Reply answer(Command command, Controller controller, Registry registry) {
        MemorySegment page = MemorySegment.ofArray(new byte[Admin.IDENTIFY_BYTES]);
        int cns = Admin.cns(command);
        if (cns == Admin.CNS_CONTROLLER) {
            describeController(page, controller, registry);
            return Reply.of(page);
        }
        if (controller.subsystem.isDiscovery()) {
            return Reply.refuse(Status.INVALID_FIELD);
        }
        return switch (cns) {
            case Admin.CNS_NAMESPACE, Admin.CNS_NAMESPACE_IDS -> aboutNamespace(page, cns, command.nsid(), controller);
            case Admin.CNS_ACTIVE_NAMESPACES -> listNamespaces(command.nsid(), controller);
            // All zeroes: no limits beyond those of the commands themselves.
            case Admin.CNS_COMMAND_SET_NAMESPACE, Admin.CNS_COMMAND_SET_CONTROLLER ->
                Admin.commandSet(command) == 0 ? Reply.of(page) : Reply.refuse(Status.INVALID_FIELD);
            default -> Reply.refuse(Status.INVALID_FIELD);
        };
    }

    private static void describeController(MemorySegment page, Controller controller, Registry registry) {
        SubsystemSpec subsystem = controller.subsystem.spec();
        boolean rdma = controller.listener.endpoint().transport() == TransportType.RDMA;
        int inCapsuleBytes = controller.budget.inCapsuleBytes;
        IdentifyController.SN.setSpacedText(page, subsystem.serial());
        IdentifyController.MN.setSpacedText(page, subsystem.model());
        IdentifyController.FR.setSpacedText(page, subsystem.firmware());
        IdentifyController.MDTS.set(
                page, Integer.numberOfTrailingZeros(registry.sizing.maxTransferBytes() / Region.PAGE_BYTES));
        IdentifyController.CNTLID.set(page, controller.id);
        IdentifyController.VER.set(page, VERSION);
        IdentifyController.AERL.set(page, TargetLimits.MAX_EVENT_REQUESTS - 1);
        IdentifyController.KAS.set(page, 1);
        IdentifyController.MAXCMD.set(page, controller.budget.maxEntries);
        IdentifyController.SGLS.set(
                page,
                IdentifyController.SGLS_SUPPORTED
                        // On TCP, admin and Fabrics commands can always have data in their capsules.
                        | (rdma && inCapsuleBytes == 0 ? 0 : IdentifyController.SGLS_IN_CAPSULE)
                        | (rdma ? IdentifyController.SGLS_KEYED : IdentifyController.SGLS_TRANSPORT));
        IdentifyController.SUBNQN.setText(page, subsystem.nqn());
        IdentifyController.MSDBD.set(page, 1);
        if (controller.subsystem.isDiscovery()) {
            IdentifyController.CNTRLTYPE.set(page, IdentifyController.CNTRLTYPE_DISCOVERY);
            IdentifyController.OAES.set(page, AsyncEvent.DISCOVERY_CHANGED.bit());
            IdentifyController.LPA.set(page, IdentifyController.LPA_OFFSETS);
        } else {
            describeIoController(page, inCapsuleBytes);
            VendorExtension.advertise(page);
            VendorExtension.INSTANCE.set(page, registry.instance);
            VendorExtension.CONTROLLER_SERIAL.set(page, controller.serial);
        }
    }

    private static void describeIoController(MemorySegment page, int inCapsuleBytes) {
        IdentifyController.CNTRLTYPE.set(page, IdentifyController.CNTRLTYPE_IO);
        IdentifyController.CMIC.set(
                page,
                IdentifyController.CMIC_MANY_PORTS
                        | IdentifyController.CMIC_MANY_CONTROLLERS
                        | IdentifyController.CMIC_ANA);
        IdentifyController.RTD3E.set(page, SHUTDOWN_MICROS);
        IdentifyController.OAES.set(page, AsyncEvent.NAMESPACES_CHANGED.bit() | AsyncEvent.ANA_CHANGED.bit());
        IdentifyController.CTRATT.set(page, IdentifyController.CTRATT_128_BIT_HOST_ID);
        IdentifyController.ACL.set(page, 3); // Four Abort commands at once.
        IdentifyController.FRMW.set(page, ONE_READ_ONLY_FIRMWARE_SLOT);
        IdentifyController.LPA.set(
                page,
                IdentifyController.LPA_HEALTH_PER_NAMESPACE
                        | IdentifyController.LPA_COMMAND_EFFECTS
                        | IdentifyController.LPA_OFFSETS);
        IdentifyController.ANATT.set(page, ANA_TRANSITION_SECONDS);
        IdentifyController.ANACAP.set(page, ALL_ANA_STATES);
        IdentifyController.ANAGRPMAX.set(page, TargetLimits.MAX_ANA_GROUP);
        IdentifyController.NANAGRPID.set(page, TargetLimits.MAX_ANA_GROUP);
        IdentifyController.SQES.set(page, 0x66); // The least and the greatest entry size are both 2^6 bytes.
        IdentifyController.CQES.set(page, 0x44);
        IdentifyController.NN.set(page, TargetLimits.MAX_NSID);
        IdentifyController.MNAN.set(page, TargetLimits.MAX_NSID);
        IdentifyController.ONCS.set(
                page,
                IdentifyController.ONCS_COMPARE
                        | IdentifyController.ONCS_DATASET_MANAGEMENT
                        | IdentifyController.ONCS_WRITE_ZEROES
                        | IdentifyController.ONCS_RESERVATIONS
                        | IdentifyController.ONCS_COPY);
        IdentifyController.FUSES.set(page, IdentifyController.FUSES_COMPARE_AND_WRITE);
        IdentifyController.OCFS.set(page, IdentifyController.OCFS_FORMAT_0);
        IdentifyController.VWC.set(page, IdentifyController.VWC_PRESENT | IdentifyController.VWC_NO_BROADCAST_FLUSH);
        IdentifyController.IOCCSZ.set(page, (Command.BYTES + inCapsuleBytes) / IdentifyController.CAPSULE_UNIT_BYTES);
        IdentifyController.IORCSZ.set(page, Completion.BYTES / IdentifyController.CAPSULE_UNIT_BYTES);
    }

    private static Reply aboutNamespace(MemorySegment page, int cns, int nsid, Controller controller) {
        TargetNamespace namespace = controller.namespaces.identify(nsid);
        if (namespace == null) {
            // An id that is valid but not in use is described by zeroes.
            boolean inactive = cns == Admin.CNS_NAMESPACE && nsid >= 1 && nsid <= TargetLimits.MAX_NSID;
            return inactive ? Reply.of(page) : Reply.refuse(Status.INVALID_NAMESPACE);
        }
        if (cns == Admin.CNS_NAMESPACE_IDS) {
            namespace.spec.ids().writeTo(page);
        } else {
            describeNamespace(page, namespace);
            VendorExtension.REPLACEMENTS.set(
                    page, controller.subsystem.state.history().replacementsOf(nsid));
        }
        return Reply.of(page);
    }

    private static void describeNamespace(MemorySegment page, TargetNamespace namespace) {
        IdentifyNamespace.NSZE.set(page, namespace.blockCount);
        IdentifyNamespace.NCAP.set(page, namespace.blockCount);
        IdentifyNamespace.NUSE.set(page, namespace.blockCount);
        IdentifyNamespace.NVMCAP.set(page, namespace.blockCount << namespace.blockShift);
        IdentifyNamespace.NMIC.set(page, IdentifyNamespace.NMIC_SHARED);
        IdentifyNamespace.RESCAP.set(page, namespace.reservations.capabilities());
        IdentifyNamespace.MSSRL.set(page, MultiStepCopy.MAX_BYTES >> namespace.blockShift);
        IdentifyNamespace.MCL.set(page, MultiStepCopy.MAX_BYTES >> namespace.blockShift);
        IdentifyNamespace.MSRC.set(page, MultiStepCopy.MAX_RANGES - 1);
        IdentifyNamespace.ANAGRPID.set(page, namespace.anaGroup);
        IdentifyNamespace.NSATTR.set(page, namespace.readOnly ? IdentifyNamespace.NSATTR_READ_ONLY : 0);
        IdentifyNamespace.setBlockSize(page, 1 << namespace.blockShift);
        UUID nguid = namespace.spec.ids().nguid();
        if (nguid != null) {
            IdentifyNamespace.NGUID.setUuid(page, nguid);
        }
        VendorExtension.STORAGE_LOCK.setUuid(page, namespace.storageLock());
        VendorExtension.CACHE_EPOCH.setUuid(page, namespace.epoch.value());
    }

    private static Reply listNamespaces(int above, Controller controller) {
        if (above == Command.ALL_NAMESPACES || above == Command.ALL_NAMESPACES - 1) {
            return Reply.refuse(Status.INVALID_NAMESPACE);
        }
        return Reply.of(namespaceList(controller.namespaces.list(above)));
    }

    /** A Namespace List. It has room for every possible namespace, so it never overflows. */
    static MemorySegment namespaceList(List<Integer> nsids) {
        MemorySegment page = MemorySegment.ofArray(new byte[TargetLimits.MAX_NSID * Integer.BYTES]);
        for (int i = 0; i < nsids.size(); i++) {
            page.setAtIndex(Wire.LE32, i, nsids.get(i));
        }
        return page;
    }
}
