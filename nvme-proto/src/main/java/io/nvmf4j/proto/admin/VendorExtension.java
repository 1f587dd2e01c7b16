package io.nvmf4j.proto.admin;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Field;
import java.lang.foreign.MemorySegment;

/**
 * The vendor-specific command and Identify fields of an nvmf4j target. With them, a host that has lost a controller can
 * make sure that its writes have ended, and can tell whether the write cache survived. Other hosts ignore them.
 */
public final class VendorExtension {
    /**
     * An admin command without data: ends a controller of the sender's own host and subsystem, and completes once none of
     * that controller's commands can reach the storage. It succeeds at once for a controller that is already gone, and
     * fails with Invalid Field for another instance, another host's controller or the sender's own.
     */
    public static final int END_CONTROLLER = 0xC0;

    /** In Identify Controller: a random number that changes each time the target starts. */
    public static final Field INSTANCE = new Field(3088, 8);

    /** In Identify Controller: identifies the controller within the instance. Unlike a CNTLID, it is never reused. */
    public static final Field CONTROLLER_SERIAL = new Field(3096, 8);

    /**
     * In Identify Namespace: identifies the exclusive lock that this instance holds on the storage, or is zero. If a later
     * instance reports the same lock, the earlier instance has lost it and can no longer write.
     */
    public static final Field STORAGE_LOCK = new Field(384, 16);

    /** In Identify Namespace: changes whenever an acknowledged but unflushed write may have been lost. */
    public static final Field CACHE_EPOCH = new Field(400, 16);

    /**
     * In Identify Namespace: how often the namespace's storage has been replaced while its identifiers stayed, as when a
     * file with a configured UUID is replaced. When it rises, a host must treat the namespace as another disk.
     */
    public static final Field REPLACEMENTS = new Field(416, 8);

    private static final long CHECKS_IDENTITY = 1;
    private static final Field SIGNATURE = new Field(3072, 16);
    private static final String VERSION_1 = "io.nvmf4j/1";

    private VendorExtension() {}

    public static void advertise(MemorySegment identifyController) {
        SIGNATURE.setText(identifyController, VERSION_1);
    }

    public static boolean isAdvertised(MemorySegment identifyController) {
        return SIGNATURE.getText(identifyController).equals(VERSION_1);
    }

    /**
     * Marks an Identify, in its reserved dword 12, as coming from a host that compares a namespace's identifiers on each new
     * controller before it sends I/O. The target then need not remember which disks that host knew.
     */
    public static Command markChecksIdentity(Command identify) {
        return identify.dwords12And13(CHECKS_IDENTITY);
    }

    public static boolean checksIdentity(Command identify) {
        return identify.dwords12And13() == CHECKS_IDENTITY;
    }

    public static Command endController(Command command, long instance, long controllerSerial) {
        return command.reset(END_CONTROLLER, 0).dwords10And11(instance).dwords12And13(controllerSerial);
    }

    public static long instance(Command endController) {
        return endController.dwords10And11();
    }

    public static long controllerSerial(Command endController) {
        return endController.dwords12And13();
    }
}
