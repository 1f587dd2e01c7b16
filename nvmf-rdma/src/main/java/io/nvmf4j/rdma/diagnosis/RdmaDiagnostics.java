package io.nvmf4j.rdma.diagnosis;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.machine.IpRoute;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.rdma.verbs.Verbs;
import java.io.IOException;
import java.net.InetAddress;
import java.util.Optional;
import java.util.Set;

/**
 * Examines this machine's RDMA set-up to explain a failure. Each method may block, and returns the original failure if
 * it finds no better explanation.
 */
public final class RdmaDiagnostics {
    private static final Set<Integer> CANNOT_OPEN =
            Set.of(Errno.EACCES, Errno.EPERM, Errno.ENODEV, Errno.ENOENT, Errno.ENOSYS);

    @FunctionalInterface
    private interface Check {
        Optional<Diagnosis> run(RdmaSetup setup) throws IOException;
    }

    private RdmaDiagnostics() {}

    /** librdmacm says "no such device" for several faults. */
    public static IOException explainOpen(Verbs verbs, ErrnoException failure) {
        if (!CANNOT_OPEN.contains(failure.errno())) {
            return failure;
        } else if (verbs.sysfs().isEmpty()) {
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

    public static IOException explainListen(Verbs verbs, InetAddress address, IOException failure) {
        return explain(verbs, failure, setup -> setup.checkListenAddress(address));
    }

    public static IOException explainResolve(Verbs verbs, HostSession.Settings settings, IOException failure) {
        return explain(verbs, failure, setup -> setup.checkRoute(route(settings)));
    }

    public static IOException explainNoAnswer(Verbs verbs, HostSession.Settings settings, IOException failure) {
        return explain(verbs, failure, setup -> setup.checkRoceVersion(route(settings)));
    }

    private static IpRoute route(HostSession.Settings settings) throws IOException {
        return IpRoute.overRdma(settings.target().getAddress(), settings.source());
    }

    private static IOException explain(Verbs verbs, IOException failure, Check check) {
        if (verbs.sysfs().isEmpty()) {
            return failure;
        }
        try {
            return check.run(new RdmaSetup(verbs.sysfs().get(), verbs::describeDevices))
                    .map(found -> found.failure(failure))
                    .orElse(failure);
        } catch (IOException e) {
            return Diagnosis.of(e).isPresent() ? e : failure;
        }
    }
}
