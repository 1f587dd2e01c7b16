package io.nvmf4j.target.engine;

import io.nvmf4j.proto.ConnectData;
import io.nvmf4j.proto.DiscoveryLog;
import io.nvmf4j.proto.Nqn;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A subsystem with its controllers. The control reactor owns it; lanes only look namespaces up. */
final class ServedSubsystem {
    /** What its namespaces that are gone had counted, so that the SMART log never runs backwards. */
    final Tally retired = new Tally();

    final SubsystemState state;

    /** The listeners of the other targets that serve it. */
    List<DiscoveryLog.Entry> peerPaths = List.of();

    private final Map<Integer, Controller> controllers = new TreeMap<>();
    private SubsystemSpec spec;
    private volatile @Nullable ServedNamespace[] byNsid = new ServedNamespace[0];
    private int lastControllerId;

    ServedSubsystem(SubsystemSpec spec, SubsystemState state) {
        this.spec = spec;
        this.state = state;
    }

    static ServedSubsystem discovery(String serial, SubsystemState state) {
        return new ServedSubsystem(
                new SubsystemSpec(
                        Nqn.DISCOVERY,
                        List.of(),
                        SubsystemSpec.Access.ANY_HOST,
                        Set.of(),
                        1,
                        ConnectData.MAX_CONTROLLER_ID,
                        serial,
                        "nvmf4j"),
                state);
    }

    SubsystemSpec spec() {
        return spec;
    }

    boolean isDiscovery() {
        return spec.nqn().equals(Nqn.DISCOVERY);
    }

    /** From any thread. */
    @Nullable
    ServedNamespace namespace(int nsid) {
        @Nullable ServedNamespace[] table = byNsid;
        return nsid > 0 && nsid < table.length ? table[nsid] : null;
    }

    /** By ascending id. */
    List<ServedNamespace> namespaces() {
        return Arrays.stream(byNsid).filter(Objects::nonNull).toList();
    }

    void update(SubsystemSpec newSpec, List<ServedNamespace> namespaces) {
        int highest = namespaces.stream()
                .mapToInt(namespace -> namespace.spec.nsid())
                .max()
                .orElse(0);
        ServedNamespace[] table = new ServedNamespace[highest + 1];
        namespaces.forEach(namespace -> table[namespace.spec.nsid()] = namespace);
        spec = newSpec;
        byNsid = table;
    }

    /** Those that are ending too, until their last command has ended. */
    List<Controller> controllers() {
        return List.copyOf(controllers.values());
    }

    @Nullable
    Controller controller(int id) {
        return controllers.get(id);
    }

    /** A free id, or 0. Ids go round, so that a late Connect for an old controller is unlikely to meet a new one. */
    int nextControllerId() {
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
