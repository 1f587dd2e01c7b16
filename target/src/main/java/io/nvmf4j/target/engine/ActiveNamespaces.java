package io.nvmf4j.target.engine;

import io.nvmf4j.proto.Admin;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Extension;
import java.time.Duration;
import java.util.BitSet;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The namespaces that are active for one controller. The control reactor owns it.
 *
 * <p>A command names its disk only by an nsid. So once an nsid has another disk, it is inactive for a controller whose host
 * may know the old one. It returns when the host has read an Active Namespace List without it, and has then identified the
 * new disk. Identify alone would not do: Linux goes on writing for a moment after it has seen other identifiers.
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
        /** Identify shows the new disk, and makes it active. */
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
        boolean learns = describes && isVisible(identify.nsid()) || lists && has(Step.OFFERED);
        return learns && !checksIdentity
                ? state.hosts.put(key, generationSeen(EnumSet.of(Step.HIDDEN, Step.SHOWN_ABSENT)))
                : Futures.DONE;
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
            subsystem.controllers().stream()
                    .filter(other ->
                            other != controller && other.namespaces.key.host().equals(key.host()))
                    .forEach(other -> other.events.onNamespaceChanged(nsid));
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
        }
    }

    private void onEnded() {
        if (checksIdentity || !scanned) {
            return;
        }
        if (controller.registers.isShutDown() && isAloneOnPath()) {
            state.hosts.forget(key);
        } else if ((has(Step.SHOWN_ABSENT) || has(Step.OFFERED))
                && state.hosts.countUnfinishedScan(key) >= MAX_UNFINISHED_SCANS) {
            var _ = state.hosts.put(key, generationSeen(EnumSet.of(Step.HIDDEN)));
        }
    }

    private boolean isAloneOnPath() {
        return subsystem.controllers().stream()
                .map(other -> other.namespaces)
                .noneMatch(other -> other != this && other.key.equals(key) && !other.checksIdentity);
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
        return subsystem.namespace(nsid) != null && (change == null || change.step == Step.OFFERED);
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
