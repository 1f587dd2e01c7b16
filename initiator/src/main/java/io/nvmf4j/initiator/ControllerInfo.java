package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.IdentifiedController;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** What a controller says of itself. Immutable. Its strings are the target's own, so escape them before showing them. */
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

    /** 0 if the controller states no limit. */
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
