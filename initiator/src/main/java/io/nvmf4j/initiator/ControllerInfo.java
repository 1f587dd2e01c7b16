package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.IdentifiedController;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** A controller's Identify data. Immutable. Its strings come from the target, so escape them before showing them. */
public sealed interface ControllerInfo permits IdentifiedController {
    URI uri();

    String subsystemNqn();

    int controllerId();

    int vendorId();

    String serial();

    String model();

    String firmware();

    /** The NVMe version, such as {@code 1.3.0}. */
    String version();

    /** The most data for one command (MDTS), or 0 if the controller reports no limit. */
    long maxTransferBytes();

    int maxQueueEntries();

    /** How much data a command's capsule may carry on an I/O queue. */
    int inCapsuleBytes();

    Duration keepAliveGranularity();

    boolean volatileWriteCache();

    boolean supportsDiscard();

    boolean supportsWriteZeroes();

    /** Whether it reports Asymmetric Namespace Access. */
    boolean reportsAna();

    /** Numbers from Identify Controller, in their order there, under the names that {@code nvme id-ctrl} prints. */
    Map<String, Long> fields();

    List<NamespaceInfo> namespaces();
}
