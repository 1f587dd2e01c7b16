package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.proto.Admin;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Extension;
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
 * <p>A command names its disk only by an nsid. So once an nsid has another disk, it is inactive for a controller whose host
 * may know the old one. It returns when the host has read an Active Namespace List without it, and has then identified the
 * new disk. Identify alone would not do: Linux goes on writing for a moment after it has seen other identifiers.
 *
 * <p>Linux keeps a disk for as long as any path has it, and takes a namespace with the same identifiers for another path to
 * it. So a disk that has the old one's identifiers returns only when every path of the host has seen the old one go.
 */
final class ActiveNamespaces {
    /** Time for the host to drop the old disk, even if the list was read by a tool and not by its driver. */
    private static final Duration ABSENT_TIME = Duration.ofSeconds(1);
    /** Some hosts, such as boot firmware, read the list once on each controller. So many lists cannot all have been lost. */
    private static final int MAX_UNFINISHED_SCANS = 3;

    private enum Step {
        /** The host may still use the old disk. */
        HIDDEN,
        /** The host has been sent a list without it. */
        SHOWN_ABSENT,
        /** Identify shows the new disk, and makes it active, unless it waits for another path. */
        OFFERED
    }

    /** An nsid that got another disk after the generation that the host has seen. */
    private record Changed(Step step, long generationSeen) {}

    private final Controller controller;
    private final ServedSubsystem subsystem;
    private final SubsystemState state;
    private final KnownHosts.Key key;
    private final Map<Integer, Changed> changed = new TreeMap<>();
    private final BitSet identified = new BitSet();
    /** The keys of {@link #changed}, for the lanes. It is replaced, never altered. */
    private volatile BitSet inactive = new BitSet();

    /** The host is our initiator, which holds no disk on a controller until it has identified it there. */
    private boolean checksIdentity;

    private boolean scanned;

    ActiveNamespaces(Controller controller) {
        this.controller = controller;
        this.subsystem = controller.subsystem;
        this.state = subsystem.state;
        this.key = KnownHosts.Key.of(controller);
        long seen = state.hosts.generationSeen(key);
        hide(state.history().changedSince(seen), seen);
        hide(
                state.history().changedSince(0).stream()
                        .filter(this::waitsForAnotherPath)
                        .toList(),
                seen);
        Futures.always(controller.ended, Runnable::run, this::onEnded);
    }

    /** The namespace that a command reaches. From any thread. */
    @Nullable
    ServedNamespace active(int nsid) {
        // In this order, because a change hides an nsid before it serves the new disk there.
        ServedNamespace namespace = subsystem.namespace(nsid);
        return namespace == null || inactive.get(nsid) ? null : namespace;
    }

    /** Call it before the nsids serve their new disks. */
    void hide(List<Integer> nsids, long generationSeen) {
        nsids.stream()
                .filter(nsid -> !checksIdentity || identified.get(nsid))
                .forEach(nsid -> changed.putIfAbsent(nsid, new Changed(Step.HIDDEN, generationSeen)));
        publish();
    }

    /** Completes when this Identify may be answered: a host must be on record before it learns of a disk. */
    CompletableFuture<Void> beforeIdentify(Command identify) {
        if (Extension.checksIdentity(identify) && !scanned) {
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

    /** The namespace that an Identify describes, which is active from now on. */
    @Nullable
    ServedNamespace identify(int nsid) {
        if (!isVisible(nsid)) {
            return null;
        }
        identified.set(nsid);
        if (changed.remove(nsid) != null) {
            publish();
            // Linux refuses the new disk on one path while another still has the old one, and does not try again by
            // itself.
            othersOfHost().forEach(other -> other.controller.events.onNamespaceChanged(nsid));
        }
        return subsystem.namespace(nsid);
    }

    /** The Active Namespace List that the host is about to get. */
    List<Integer> list(int above) {
        List<Integer> absent = changed.entrySet().stream()
                .filter(entry ->
                        entry.getValue().step == Step.HIDDEN && Integer.compareUnsigned(entry.getKey(), above) > 0)
                .map(Map.Entry::getKey)
                .toList();
        if (!absent.isEmpty() && !checksIdentity) {
            advance(absent, Step.SHOWN_ABSENT);
            controller.port.control().after(ABSENT_TIME, () -> offer(absent));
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
        controller.port.hostLog.event(
                Level.WARNING,
                "namespace " + nsid + " is inactive for " + controller + ", since a path of that host that is away may"
                        + " still have the old disk with the same identifiers: connect that path, or give the namespace"
                        + " another UUID");
    }

    private void onEnded() {
        if (checksIdentity || !scanned) {
            return;
        }
        List<Integer> alike = changed.keySet().stream()
                .filter(nsid -> state.history().replacementsOf(nsid) > 0)
                .toList();
        if (!alike.isEmpty()) {
            // A host may shut down and reconnect by itself, and then resume on whatever has the identifiers that it
            // knows.
            controller.port.hostLog.event(
                    Level.WARNING,
                    "namespace " + alike.getFirst() + " stays inactive for " + controller
                            + ", which left without seeing that it is another disk with the same identifiers: if that host never"
                            + " gets it, give the namespace another UUID");
        } else if (controller.registers.isShutDown() && isAloneOnPath()) {
            onShutDown();
        } else if ((has(Step.SHOWN_ABSENT) || has(Step.OFFERED))
                && state.hosts.countUnfinishedScan(key) >= MAX_UNFINISHED_SCANS) {
            var _ = state.hosts.put(key, generationSeen(EnumSet.of(Step.HIDDEN)));
        }
        // They may have waited for this path.
        othersOfHost()
                .forEach(other -> other.changed.keySet().stream()
                        .filter(nsid -> state.history().replacementsOf(nsid) > 0)
                        .forEach(other.controller.events::onNamespaceChanged));
    }

    /** A path without a record counts as the least informed of its host, so one that knows more keeps its record. */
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

    /** The same for a path that has no controller, and so may never come to look. */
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
