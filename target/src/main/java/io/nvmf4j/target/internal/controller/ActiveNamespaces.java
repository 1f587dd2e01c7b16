package io.nvmf4j.target.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.state.KnownHosts;
import io.nvmf4j.target.internal.state.NsidHistory;
import io.nvmf4j.target.internal.state.SubsystemState;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.BitSet;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The namespaces that are active for one controller. The control reactor owns it.
 *
 * <p>A command names its disk only by an nsid. So when an nsid is given to another disk, it becomes inactive for each
 * controller whose host may know the old disk. It becomes active again after the host has read an Active Namespace List
 * without it, and has then identified the new disk. Identify alone is not enough, because Linux goes on writing for a
 * moment after it has seen the new identifiers.
 *
 * <p>Linux keeps a disk for as long as any path has it, and treats a namespace with the same identifiers as another
 * path to that disk. So a new disk with the old identifiers becomes active only after every path of the host has seen
 * the old one removed.
 */
public final class ActiveNamespaces {
    /** Time for the host to drop the old disk, even if the list was read by a tool and not by its driver. */
    private static final Duration ABSENT_TIME = Duration.ofSeconds(1);
    /** Boot firmware reads the list once per controller. After this many, the host is assumed to have seen it. */
    private static final int MAX_UNFINISHED_SCANS = 3;

    private enum Step {
        /** The host may still use the old disk. */
        HIDDEN,
        /** The host has been sent a list without it. */
        SHOWN_ABSENT,
        /** The next Identify activates the new disk, unless another path may still have the old one. */
        OFFERED
    }

    /** An nsid that was given to another disk after the last {@link NsidHistory} generation that the host has seen. */
    private record Changed(Step step, long generationSeen) {}

    private final Controller controller;
    private final TargetSubsystem subsystem;
    private final SubsystemState state;
    private final KnownHosts.Key key;
    private final Map<Integer, Changed> changed = new TreeMap<>();
    private final BitSet identified = new BitSet();
    /** The keys of {@link #changed}, for the poll groups to read. The set is replaced and never modified. */
    private volatile BitSet inactive = new BitSet();

    /** The host is an nvmf4j initiator, which identifies a namespace on each controller before it uses it there. */
    private boolean checksIdentity;

    private boolean scanned;

    ActiveNamespaces(Controller controller) {
        this.controller = controller;
        this.subsystem = controller.subsystem;
        this.state = subsystem.state;
        this.key = KnownHosts.Key.of(
                controller.hostNqn,
                controller.hostId,
                controller.listener.endpoint().transport(),
                controller.adminQueue.origin);
        long seen = state.hosts.generationSeen(key);
        hide(state.history().changedSince(seen), seen);
        hide(
                state.history().changedSince(0).stream()
                        .filter(this::waitsForAnotherPath)
                        .toList(),
                seen);
        Futures.always(controller.ended, Runnable::run, this::onEnded);
    }

    /** The namespace that an I/O command with this nsid reaches. Any thread may call it. */
    @Nullable
    TargetNamespace active(int nsid) {
        // Read the namespace first: a change marks an nsid inactive before it serves the new disk there.
        TargetNamespace namespace = subsystem.namespace(nsid);
        return namespace == null || inactive.get(nsid) ? null : namespace;
    }

    /** Makes these nsids inactive. Call it before they serve their new disks. */
    public void hide(List<Integer> nsids, long generationSeen) {
        nsids.stream()
                .filter(nsid -> !checksIdentity || identified.get(nsid))
                .forEach(nsid -> changed.putIfAbsent(nsid, new Changed(Step.HIDDEN, generationSeen)));
        publish();
    }

    /** Completes when this Identify may be answered: a host must be recorded before it learns of a disk. */
    public CompletableFuture<Void> beforeIdentify(Command identify) {
        if (VendorExtension.checksIdentity(identify) && !scanned) {
            checksIdentity = true;
            changed.clear();
            publish();
        }
        int cns = Admin.cns(identify);
        boolean lists = cns == Admin.CNS_ACTIVE_NAMESPACES;
        boolean describes = cns == Admin.CNS_NAMESPACE || cns == Admin.CNS_NAMESPACE_IDS;
        scanned |= lists || describes;
        boolean learns = describes && isVisible(identify.nsid()) || lists && !changed.isEmpty();
        return learns && !checksIdentity
                ? state.hosts.put(key, generationSeen(EnumSet.of(Step.HIDDEN, Step.SHOWN_ABSENT)))
                : Futures.done();
    }

    /** Returns the namespace for an Identify to describe, and makes it active. */
    public @Nullable TargetNamespace identify(int nsid) {
        if (!isVisible(nsid)) {
            return null;
        }
        identified.set(nsid);
        if (changed.remove(nsid) != null) {
            publish();
            // Linux refuses the new disk on one path while another path still has the old one, and does not retry by
            // itself. So the host's other controllers are told to rescan.
            othersOfHost().forEach(other -> other.controller.events.onNamespaceChanged(nsid));
        }
        return subsystem.namespace(nsid);
    }

    /** The Active Namespace List that the host is about to get. */
    public List<Integer> list(int above) {
        List<Integer> absent = changed.entrySet().stream()
                .filter(entry ->
                        entry.getValue().step == Step.HIDDEN && Integer.compareUnsigned(entry.getKey(), above) > 0)
                .map(Map.Entry::getKey)
                .toList();
        if (!absent.isEmpty() && !checksIdentity) {
            advance(absent, Step.SHOWN_ABSENT);
            controller.control.after(ABSENT_TIME, () -> offer(absent));
        }
        return subsystem.namespaces().stream()
                .map(namespace -> namespace.spec.nsid())
                .filter(nsid -> Integer.compareUnsigned(nsid, above) > 0 && isVisible(nsid))
                .toList();
    }

    private void offer(List<Integer> nsids) {
        if (!controller.isEnding()) {
            advance(nsids, Step.OFFERED);
            nsids.forEach(controller.events::onNamespaceChanged);
            controller.events.raise(AsyncEvent.ANA_CHANGED);
            nsids.stream().filter(this::waitsForAbsentPath).forEach(this::logWait);
        }
    }

    private void logWait(int nsid) {
        controller.listener.hostLog.event(
                Level.WARNING,
                "namespace " + nsid + " is inactive for " + controller + ", since a path of that host that is away may"
                        + " still have the old disk with the same identifiers: connect that path, or give the namespace"
                        + " another UUID");
    }

    private void onEnded() {
        if (checksIdentity || !scanned) {
            return;
        }
        List<Integer> sameIdentifiers = withSameIdentifiers();
        if (!sameIdentifiers.isEmpty()) {
            // A host may shut down and reconnect by itself, and then resume I/O on any disk with the identifiers that
            // it knows.
            controller.listener.hostLog.event(
                    Level.WARNING,
                    "namespace " + sameIdentifiers.getFirst() + " stays inactive for " + controller
                            + ", which left without seeing that it is another disk with the same identifiers: if that host never"
                            + " gets it, give the namespace another UUID");
        } else if (controller.properties.isShutDown() && isAloneOnPath()) {
            onShutDown();
        } else if ((has(Step.SHOWN_ABSENT) || has(Step.OFFERED))
                && state.hosts.countUnfinishedScan(key) >= MAX_UNFINISHED_SCANS) {
            var _ = state.hosts.put(key, generationSeen(EnumSet.of(Step.HIDDEN)));
        }
        // The host's other controllers may have been waiting for this path to drop the old disk.
        othersOfHost()
                .forEach(other -> other.withSameIdentifiers().forEach(other.controller.events::onNamespaceChanged));
    }

    /** The inactive nsids whose new disk has the old one's identifiers. */
    private List<Integer> withSameIdentifiers() {
        return changed.keySet().stream()
                .filter(nsid -> state.history().replacementsOf(nsid) > 0)
                .toList();
    }

    /**
     * A host that shuts down has dropped its disks, so its record can go. But a path without a record is assumed to
     * know as little as the host's least informed path, so a path that knows more keeps its record.
     */
    private void onShutDown() {
        if (has(Step.HIDDEN)
                || state.hosts.othersBehind(key, state.generation()).isEmpty()) {
            state.hosts.forget(key);
        } else {
            var _ = state.hosts.put(key, state.generation());
        }
    }

    private boolean isAloneOnPath() {
        return othersOfHost().noneMatch(other -> other.key.equals(key) && !other.checksIdentity);
    }

    private Stream<ActiveNamespaces> othersOfHost() {
        return subsystem.controllers().stream()
                .map(other -> other.namespaces)
                .filter(other -> other != this && other.key.host().equals(key.host()));
    }

    /** Whether the nsid's disk has the old one's identifiers, and another path of the host may still have the old one. */
    private boolean waitsForAnotherPath(int nsid) {
        return pathsBehind(nsid)
                .anyMatch(path -> othersOfHost().noneMatch(other -> other.key.equals(path) && other.hasDropped(nsid)));
    }

    /** Like {@link #waitsForAnotherPath}, but only for a path that has no controller and so may never rescan. */
    private boolean waitsForAbsentPath(int nsid) {
        return pathsBehind(nsid)
                .anyMatch(path -> othersOfHost().noneMatch(other -> other.key.equals(path) && !other.checksIdentity));
    }

    private Stream<KnownHosts.Key> pathsBehind(int nsid) {
        NsidHistory history = state.history();
        return history.replacementsOf(nsid) == 0
                ? Stream.empty()
                : state.hosts.othersBehind(key, history.generationOf(nsid)).stream();
    }

    private boolean hasDropped(int nsid) {
        Changed change = changed.get(nsid);
        return !checksIdentity && (change == null || change.step == Step.OFFERED);
    }

    /** @param unseen the steps at which the host may still hold the old disk */
    private long generationSeen(Set<Step> unseen) {
        return changed.values().stream()
                .filter(change -> unseen.contains(change.step))
                .mapToLong(Changed::generationSeen)
                .min()
                .orElse(state.generation());
    }

    private boolean isVisible(int nsid) {
        Changed change = changed.get(nsid);
        return subsystem.namespace(nsid) != null
                && (change == null || change.step == Step.OFFERED && !waitsForAnotherPath(nsid));
    }

    private boolean has(Step step) {
        return changed.values().stream().anyMatch(change -> change.step == step);
    }

    private void advance(List<Integer> nsids, Step step) {
        nsids.forEach(nsid -> changed.computeIfPresent(nsid, (_, change) -> new Changed(step, change.generationSeen)));
    }

    private void publish() {
        BitSet nsids = new BitSet();
        changed.keySet().forEach(nsids::set);
        inactive = nsids;
    }
}
