package io.nvmf4j.rdma.diagnosis;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.machine.IpRoute;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.Verbs;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Looks at the machine for the reason behind an error number. Every method may block, and keeps the error if it finds none. */
public final class RdmaDiagnostics {
    private static final Set<Integer> CANNOT_OPEN =
            Set.of(Errno.EACCES, Errno.EPERM, Errno.ENODEV, Errno.ENOENT, Errno.ENOSYS);

    @FunctionalInterface
    private interface Question {
        Optional<Diagnosis> ask(RdmaSetup setup) throws IOException;
    }

    private RdmaDiagnostics() {}

    /** librdmacm says "no such device" for several faults. */
    public static IOException onOpening(Verbs verbs, ErrnoException failure) {
        if (!CANNOT_OPEN.contains(failure.errno())) {
            return failure;
        } else if (verbs.machine().isEmpty()) {
            return RdmaSetup.noDevice().failure(failure);
        }
        return explain(verbs, failure, setup -> {
            Optional<Diagnosis> fault = setup.checkMachine();
            for (String device : setup.machine().devices()) {
                fault = fault.isPresent() ? fault : setup.checkDevice(device);
            }
            return fault;
        });
    }

    public static IOException onListening(Verbs verbs, InetAddress address, IOException failure) {
        return explain(verbs, failure, setup -> setup.checkListenAddress(address));
    }

    public static IOException onResolving(Verbs verbs, HostSession.Settings settings, IOException failure) {
        return explain(verbs, failure, setup -> setup.checkRoute(route(settings)));
    }

    public static IOException onSilence(Verbs verbs, HostSession.Settings settings, IOException failure) {
        return explain(verbs, failure, setup -> setup.checkRoceVersion(route(settings)));
    }

    public static List<RdmaDeviceInfo> adapters(Verbs verbs) throws IOException {
        return verbs.describeDevices().stream()
                .map(device -> new RdmaDeviceInfo(
                        device.name(),
                        device.queuePairs(),
                        device.completionQueues(),
                        device.limits().completions(),
                        device.regions(),
                        device.limits().maxQueueEntries(),
                        device.limits().gatherEntries(),
                        device.limits().initiatorDepth(),
                        device.mtuBytes(),
                        lacks(device.limits())))
                .toList();
    }

    private static List<String> lacks(RdmaDevice.Limits limits) {
        List<String> lacks = new ArrayList<>();
        if (limits.iwarp()) {
            lacks.add("RDMA READ into private memory, so a target lets its peers write to its buffer pools");
        }
        if (limits.gatherEntries() < 2) {
            lacks.add("scatter and gather, so a host sends no data in capsules, and a target cannot use it");
        }
        if (limits.initiatorDepth() == 0) {
            lacks.add("issuing RDMA READs, so a target cannot use it");
        }
        if (limits.responderResources() == 0) {
            lacks.add("answering RDMA READs, so a host cannot use it");
        }
        return lacks;
    }

    private static IpRoute route(HostSession.Settings settings) throws IOException {
        return IpRoute.overRdma(settings.target().getAddress(), settings.source());
    }

    private static IOException explain(Verbs verbs, IOException failure, Question question) {
        if (verbs.machine().isEmpty()) {
            return failure;
        }
        try {
            return question.ask(new RdmaSetup(verbs.machine().get(), () -> adapters(verbs)))
                    .map(found -> found.failure(failure))
                    .orElse(failure);
        } catch (IOException e) {
            return Diagnosis.of(e).isPresent() ? e : failure;
        }
    }
}
