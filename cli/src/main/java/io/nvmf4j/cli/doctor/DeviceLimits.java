package io.nvmf4j.cli.doctor;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import java.util.List;
import java.util.Optional;

/** An RDMA device's limits as JSON, under the names of {@code ibv_device_attr}. They are empty if it cannot be opened. */
public record DeviceLimits(
        Optional<Integer> maxQp,
        Optional<Integer> maxCq,
        Optional<Integer> maxCqe,
        Optional<Integer> maxMr,
        Optional<Integer> maxSge,
        Optional<Integer> maxQpInitRdAtom,
        Optional<Integer> maxQueueEntries,
        Optional<List<String>> lacks) {
    public static DeviceLimits of(Optional<RdmaDeviceInfo> info) {
        return new DeviceLimits(
                info.map(RdmaDeviceInfo::queuePairs),
                info.map(RdmaDeviceInfo::completionQueues),
                info.map(RdmaDeviceInfo::completionEntries),
                info.map(RdmaDeviceInfo::regions),
                info.map(RdmaDeviceInfo::gatherEntries),
                info.map(RdmaDeviceInfo::readsInFlight),
                info.map(RdmaDeviceInfo::queueEntries),
                info.map(RdmaDeviceInfo::lacks));
    }
}
