package io.nvmf4j.cli.doctor;

import static java.util.stream.Collectors.joining;

import io.nvmf4j.cli.doctor.DoctorReport.Severity;
import io.nvmf4j.cli.doctor.ReadCheck.Route;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.IpRoute;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.machine.RdmaSysfs.Port;
import io.nvmf4j.core.reactor.Deadline;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.controller.HostSecrets;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Connects to one address as any host would, and reports the diagnosis in the initiator's exception. It adds detail
 * with further requests, but only to that address.
 */
final class TargetProbe {
    private static final int MAX_NAMED = 16;

    private final DoctorReport report;
    private final RdmaSetup setup;
    private final NvmeUri uri;
    private final Options options;
    private Route knownRoute = Route.UNKNOWN;
    private @Nullable String nqn;

    TargetProbe(DoctorReport report, RdmaSetup setup, NvmeUri uri, Options given) {
        this.report = report;
        this.setup = setup;
        this.uri = uri;
        this.options = given.toBuilder()
                .controllerLossTimeout(Duration.ZERO)
                .commandTimeout(given.connectTimeout())
                .build();
    }

    void run() throws InterruptedIOException {
        String step = "address";
        try {
            InetAddress target = resolve(uri.endpoint().host());
            InetAddress source = options.sourceAddress().isPresent()
                    ? resolve(options.sourceAddress().get())
                    : null;
            report.ok(step, RdmaSysfs.show(target) + " port " + uri.endpoint().port());
            step = "route";
            route(target, source);
            step = "connect";
            nqn = uri.nqn() != null ? uri.nqn() : onlySubsystem();
            if (nqn != null) {
                examine(new NvmeUri(uri.endpoint(), nqn, uri.nsid()));
            }
        } catch (InterruptedIOException e) {
            throw e;
        } catch (IOException e) {
            report.found(step, Severity.FAULT, explain(e));
            report.unchecked(
                    "reads", e instanceof ConnectFailedException failed ? failed.stage() + " failed" : "no connection");
        }
    }

    /** The system's resolver has no deadline of its own. The limit is a connect's, for the same step. */
    private InetAddress resolve(String host) throws IOException {
        Future<InetAddress> lookup = Futures.background(() -> Platform.system().resolve(host));
        try {
            return lookup.get(Deadline.ownLimit(options.connectTimeout()).toMillis(), TimeUnit.MILLISECONDS);
        } catch (ExecutionException e) {
            throw new IOException(e.getMessage(), e);
        } catch (TimeoutException e) {
            throw FailureCause.UNKNOWN_HOST
                    .seen("looking up " + host + " timed out", "check /etc/resolv.conf, or give an IP address")
                    .failure(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while looking up " + host);
        }
    }

    /** Reports the route. Whether it works shows in the later steps. */
    private void route(InetAddress target, @Nullable InetAddress source) {
        boolean rdma = uri.endpoint().transport() == TransportType.RDMA;
        IpRoute route;
        try {
            route = rdma ? IpRoute.overRdma(target, source) : IpRoute.to(target, source);
        } catch (IOException e) {
            report.unchecked("route", Diagnosis.of(e).map(Diagnosis::seen).orElse(Failures.describe(e)));
            return;
        }
        List<Port> ports = rdma ? setup.portsOf(route) : List.of();
        LossCounters devices = LossCounters.ofPorts(setup.machine(), ports);
        LossCounters sockets = LossCounters.ofSockets(
                new InetSocketAddress(target, uri.endpoint().port()), route.local());
        LossCounters lossCounters = () -> {
            var counters = devices.read();
            return counters.isEmpty() ? sockets.read() : counters;
        };
        Optional<Long> mtuBytes = setup.machine().mtu(route.interfaceName());
        String mtu = mtuBytes.map(bytes -> "MTU " + bytes).orElse("an unknown MTU");
        String mtuNote = "; " + route.interfaceName() + " has " + mtu + rdmaMtu(ports);
        knownRoute = new Route(lossCounters, mtuBytes.orElse(Route.UNKNOWN.mtuBytes()), mtuNote);
        InetAddress gateway = route.gateway();
        report.ok(
                "route",
                "from " + RdmaSysfs.show(route.source()) + " by "
                        + String.join(" over ", setup.machine().stack(route.interfaceName()))
                        + " (" + mtu + ")" + (gateway == null ? "" : " through " + RdmaSysfs.show(gateway))
                        + ports.stream().map(port -> ", " + port.name()).collect(joining())
                        + (route.local() ? ", within this machine" : ""));
    }

    private String rdmaMtu(List<Port> ports) {
        return ports.stream()
                .flatMap(port -> report.devices.stream()
                        .filter(device -> device.name().equals(port.device()))
                        .flatMap(device -> device.info().stream())
                        .filter(info -> info.mtuBytes().containsKey(port.number()))
                        .map(info -> ", and " + port.name() + " sends up to "
                                + info.mtuBytes().get(port.number()) + " bytes in a packet"))
                .collect(joining());
    }

    /**
     * Returns the NQN that discovery lists, or null if it lists several. If it lists none, the initiator's error says
     * why.
     */
    private @Nullable String onlySubsystem() throws IOException {
        List<String> names = reportNames(retryingAStall(this::subsystems));
        if (names.size() > 1) {
            report.unchecked("connect", "add one of those NQNs to the address");
            return null;
        }
        return names.isEmpty() ? Discovery.describe(uri.toUri(), options).subsystemNqn() : names.getFirst();
    }

    private void examine(NvmeUri subsystem) throws IOException {
        ControllerInfo controller = retryingAStall(() -> Discovery.describe(subsystem.toUri(), options));
        report.ok("connect", "the target admits " + options.hostNqn() + " to " + subsystem.nqn());
        HostSecrets.Sources secrets = HostSecrets.Sources.of(options);
        report.ok(
                "authentication",
                secrets.controller() != null && !Nqn.DISCOVERY.equals(subsystem.nqn())
                        ? "each end proved that it has its key"
                        : secrets.host() != null
                                ? "the target accepts this host's key, or asks for none"
                                : "the target asks for none");
        report.ok(
                "identify",
                controller.model() + ", NVMe " + controller.version() + ", namespaces: "
                        + controller.namespaces().size());
        if (uri.nqn() != null) {
            lookForDiscovery();
        }
        Optional<NamespaceInfo> readable = controller.namespaces().stream()
                .filter(namespace -> namespace.anaState().orElse("optimized").endsWith("optimized"))
                .findFirst();
        if (readable.isPresent()) {
            new ReadCheck(report, readable.get().uri(), options, knownRoute).run();
            report.unchecked("writes", "nothing is written, so large packets went only from the target to this host");
        } else if (controller.namespaces().isEmpty() && !Nqn.DISCOVERY.equals(subsystem.nqn())) {
            report.warning(
                    "reads",
                    FailureCause.NO_NAMESPACE,
                    "the subsystem has no namespace",
                    "see 'nvmf4j status' at the target");
        } else {
            report.unchecked("reads", "no namespace is accessible by this path");
        }
    }

    private void lookForDiscovery() {
        try {
            reportNames(subsystems());
        } catch (IOException e) {
            Diagnosis.of(e)
                    .filter(found -> found.cause() == FailureCause.NO_DISCOVERY)
                    .ifPresentOrElse(
                            found -> report.found("discovery", Severity.NOTE, found),
                            () -> report.unchecked("discovery", Failures.describe(e)));
        }
    }

    @FunctionalInterface
    private interface Attempt<T> {
        T run() throws IOException;
    }

    /**
     * Retries a stall once. A path that drops large packets stalls again, but a target that was restarting does not.
     */
    private <T> T retryingAStall(Attempt<T> attempt) throws IOException {
        try {
            return attempt.run();
        } catch (IOException first) {
            Optional<Diagnosis> stall =
                    Diagnosis.of(first).filter(found -> found.cause() == FailureCause.LARGE_PACKETS);
            if (stall.isEmpty()) {
                throw first;
            }
            T answer = attempt.run();
            report.warning(
                    "connect",
                    FailureCause.NO_ANSWER,
                    "at the first attempt, " + stall.get().seen(),
                    "see the target's log, and run this again");
            return answer;
        }
    }

    private Diagnosis explain(IOException failure) {
        Diagnosis found = DoctorReport.diagnose(failure, FailureCause.CONNECT_FAILED, "see the target's log");
        return switch (found.cause()) {
            case LARGE_PACKETS -> found.cause().seen(found.seen() + ", twice" + knownRoute.mtuNote(), found.remedy());
            case WRONG_NQN -> withNames(found);
            default -> found;
        };
    }

    private Diagnosis withNames(Diagnosis wrong) {
        List<DiscoveryEntry> entries;
        try {
            entries = subsystems();
        } catch (IOException e) {
            report.unchecked("discovery", Failures.describe(e));
            return wrong;
        }
        List<String> elsewhere = entries.stream()
                .filter(entry -> entry.nqn().equals(nqn))
                .flatMap(entry -> entry.uri().stream())
                .map(URI::toString)
                .toList();
        String remedy = !elsewhere.isEmpty()
                ? "discovery lists it at another address: " + list(elsewhere)
                : entries.isEmpty()
                        ? "discovery shows this host no subsystem, so check the target's configuration"
                        : "use a name that discovery shows: " + list(names(entries));
        return wrong.cause().seen(wrong.seen(), remedy);
    }

    private List<DiscoveryEntry> subsystems() throws IOException {
        return Discovery.list(new NvmeUri(uri.endpoint(), null, 0).toUri(), options).stream()
                .filter(entry -> entry.kind() == DiscoveryEntry.Kind.SUBSYSTEM && Nqn.isValid(entry.nqn()))
                .toList();
    }

    private List<String> reportNames(List<DiscoveryEntry> entries) {
        List<String> names = names(entries);
        report.ok("discovery", names.isEmpty() ? "no subsystem is listed" : list(names));
        return names;
    }

    private static List<String> names(List<DiscoveryEntry> entries) {
        return entries.stream().map(DiscoveryEntry::nqn).distinct().toList();
    }

    private static String list(List<String> names) {
        return names.stream().limit(MAX_NAMED).collect(joining(", "))
                + (names.size() > MAX_NAMED ? " and " + (names.size() - MAX_NAMED) + " more" : "");
    }
}
