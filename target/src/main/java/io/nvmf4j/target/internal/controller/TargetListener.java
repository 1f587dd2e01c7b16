package io.nvmf4j.target.internal.controller;

import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.target.internal.sizing.TransportBudget;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.stats.IoCounters;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A listener as its controllers see it: its address, the subsystems that it offers and its ANA states. The specification
 * calls it an NVM subsystem port. The control reactor owns it; poll groups call only {@link #anaState}.
 */
public final class TargetListener {
    private static final System.Logger LOG = System.getLogger(TargetListener.class.getPackageName());
    private static final int HOST_LINES_PER_MINUTE = 200;

    public final TransportBudget budgets;

    /** A rate-limited log for hosts that connect and disconnect. */
    final QuietLog hostLog;

    /** The counters of the controllers that have ended. */
    public final IoCounters past = new IoCounters();

    private final int defaultId;
    private final QuietLog refusals;
    private ListenerSpec spec;
    private Endpoint endpoint;
    private volatile byte[] anaStates;
    private @Nullable InetAddress address;

    /** The address and port on which it listens, or is about to. */
    private @Nullable InetSocketAddress held;

    /** Why it is not listening, or null while it is. */
    private @Nullable String problem = "it is starting";

    private long refusalCount;
    private @Nullable String lastRefusal;

    public TargetListener(int defaultId, ListenerSpec spec, TransportBudget budgets, Clock clock) {
        this.defaultId = defaultId;
        this.spec = spec;
        this.endpoint = spec.endpoint();
        this.budgets = budgets;
        this.hostLog = new QuietLog(LOG::log, clock, HOST_LINES_PER_MINUTE);
        this.refusals = new QuietLog(LOG::log, clock);
        this.anaStates = anaStatesOf(spec);
    }

    /** The port ID (PORTID) in the discovery log. */
    public int id() {
        return spec.portId() == ListenerSpec.ANY_ID ? defaultId : spec.portId();
    }

    public ListenerSpec spec() {
        return spec;
    }

    /** Once it has listened, this has the real port number where 0 was asked for. */
    public Endpoint endpoint() {
        return endpoint;
    }

    public URI uri() {
        return new NvmeUri(endpoint, null, 0).toUri();
    }

    /** The local address. Call it only after {@link #onResolved}. */
    public InetAddress address() {
        return Objects.requireNonNull(address);
    }

    public boolean isLoopback() {
        return address != null && address.isLoopbackAddress();
    }

    public boolean offers(String nqn) {
        return nqn.equals(Nqn.DISCOVERY) || spec.offers(nqn);
    }

    /** Throws if these settings would offer a subsystem that has no host list on an address other than loopback. */
    public void requireHostList(SubsystemSpec subsystem, ListenerSpec wanted) {
        if (subsystem.access() == SubsystemSpec.Access.LOOPBACK
                && wanted.offers(subsystem.nqn())
                && address != null
                && !isLoopback()) {
            throw new IllegalArgumentException(endpoint + " is not on loopback, so " + subsystem.nqn()
                    + " must say who may connect: allow its hosts by NQN, or allow any host");
        }
    }

    public void onResolved(InetAddress resolved) {
        address = resolved;
        held = new InetSocketAddress(resolved, endpoint.port());
    }

    public void onBound(int port) {
        endpoint = new Endpoint(endpoint.transport(), endpoint.host(), port);
        held = new InetSocketAddress(address(), port);
    }

    /** The address and port on which it listens, or is about to. */
    public Optional<InetSocketAddress> held() {
        return Optional.ofNullable(held);
    }

    public boolean isListening() {
        return problem == null;
    }

    public Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    /** Records why it is not listening, or with null that it is. */
    public void setProblem(@Nullable String reason) {
        problem = reason;
        if (reason != null) {
            held = null;
        }
    }

    public int anaState(int group) {
        return anaStates[group];
    }

    /** Returns whether the state changed. */
    public boolean setAnaState(int group, int state) {
        byte[] states = anaStates.clone();
        states[group] = (byte) state;
        return setAnaStates(states);
    }

    /** Takes new settings, and returns whether an ANA state changed. */
    public boolean update(ListenerSpec wanted) {
        spec = wanted;
        return setAnaStates(anaStatesOf(wanted));
    }

    private boolean setAnaStates(byte[] states) {
        boolean changed = !Arrays.equals(states, anaStates);
        anaStates = states;
        return changed;
    }

    private static byte[] anaStatesOf(ListenerSpec spec) {
        byte[] states = new byte[TargetLimits.MAX_ANA_GROUP + 1];
        Arrays.fill(states, (byte) AnaLog.OPTIMIZED);
        spec.anaStates().forEach((group, state) -> states[group] = state.byteValue());
        return states;
    }

    /** The discovery log entry for a subsystem that hosts reach through this listener at that address. */
    public DiscoveryLog.Entry discoveryEntry(InetAddress at, int subtype, String nqn) {
        return ListenerSpec.discoveryEntry(endpoint, at, subtype, id(), nqn);
    }

    /** Counts and logs a connection or a Connect that was refused. */
    public void onRejected(InetSocketAddress remote, String reason) {
        String message =
                "refused " + remote.getAddress().getHostAddress() + " on " + endpoint + ": " + Text.printable(reason);
        refusalCount++;
        lastRefusal = message;
        refusals.problem(message);
        FlightEvents.connect(End.TARGET, Endpoint.hostOf(remote.getAddress())).finish(null, null, 0, reason);
    }

    /** Logs the first grant that a budget cut. It bypasses the hosts' log, whose quota is used up just when many connect. */
    void onShortGrant(InetAddress peer, int granted, int wanted, String why) {
        LOG.log(
                Level.INFO,
                "hosts on " + endpoint + " begin to get fewer I/O queues than they ask for (" + peer.getHostAddress()
                        + " got " + granted + " of " + wanted + "), since " + why);
    }

    public long refusalCount() {
        return refusalCount;
    }

    public Optional<String> lastRefusal() {
        return Optional.ofNullable(lastRefusal);
    }

    /** Logs how many repeated refusals have not been logged yet. */
    public void settleLog() {
        refusals.settle();
    }
}
