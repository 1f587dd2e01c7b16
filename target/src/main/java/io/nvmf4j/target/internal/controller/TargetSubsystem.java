package io.nvmf4j.target.internal.controller;

import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.state.SubsystemState;
import io.nvmf4j.target.internal.stats.IoCounters;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A subsystem with its controllers. The control reactor owns it; poll groups call only {@link #namespace}. */
public final class TargetSubsystem {
    /** The counters of its removed namespaces, so that the values in the SMART log never fall. */
    public final IoCounters past = new IoCounters();

    public final SubsystemState state;

    /** The listeners of the other targets that serve it. */
    public List<DiscoveryLog.Entry> peerPaths = List.of();

    private final Map<Integer, Controller> controllers = new TreeMap<>();
    private SubsystemSpec spec;
    private volatile @Nullable TargetNamespace[] byNsid = new TargetNamespace[0];
    private int lastControllerId;

    public TargetSubsystem(SubsystemSpec spec, SubsystemState state) {
        this.spec = spec;
        this.state = state;
    }

    static TargetSubsystem discovery(String serial, SubsystemState state) {
        SubsystemSpec spec = new SubsystemSpec(
                Nqn.DISCOVERY,
                List.of(),
                SubsystemSpec.Access.ANY_HOST,
                Set.of(),
                1,
                ConnectData.MAX_CONTROLLER_ID,
                serial,
                "nvmf4j",
                SubsystemSpec.DEFAULT_FIRMWARE,
                0,
                Map.of());
        return new TargetSubsystem(spec, state);
    }

    public SubsystemSpec spec() {
        return spec;
    }

    public boolean isDiscovery() {
        return spec.nqn().equals(Nqn.DISCOVERY);
    }

    /** From any thread. */
    public @Nullable TargetNamespace namespace(int nsid) {
        @Nullable TargetNamespace[] table = byNsid;
        return nsid > 0 && nsid < table.length ? table[nsid] : null;
    }

    /** By ascending id. */
    public List<TargetNamespace> namespaces() {
        return Arrays.stream(byNsid).filter(Objects::nonNull).toList();
    }

    public void update(SubsystemSpec newSpec, List<TargetNamespace> namespaces) {
        int highest = namespaces.stream()
                .mapToInt(namespace -> namespace.spec.nsid())
                .max()
                .orElse(0);
        TargetNamespace[] table = new TargetNamespace[highest + 1];
        namespaces.forEach(namespace -> table[namespace.spec.nsid()] = namespace);
        spec = newSpec;
        byNsid = table;
    }

    /** Includes the controllers that are ending, until their last command has ended. */
    public List<Controller> controllers() {
        return List.copyOf(controllers.values());
    }

    public @Nullable Controller controller(int id) {
        return controllers.get(id);
    }

    /** A free ID, or 0. IDs rotate, so that a late Connect for an old controller is unlikely to reach a new one. */
    public int nextControllerId() {
        for (int tries = spec.maxControllerId() - spec.minControllerId(); tries >= 0; tries--) {
            boolean inRange = lastControllerId >= spec.minControllerId() && lastControllerId < spec.maxControllerId();
            lastControllerId = inRange ? lastControllerId + 1 : spec.minControllerId();
            if (!controllers.containsKey(lastControllerId)) {
                return lastControllerId;
            }
        }
        return 0;
    }

    void add(Controller controller) {
        controllers.put(controller.id, controller);
    }

    void remove(Controller controller) {
        controllers.remove(controller.id);
    }
}
