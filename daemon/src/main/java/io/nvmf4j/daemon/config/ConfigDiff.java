package io.nvmf4j.daemon.config;

import io.nvmf4j.target.AnaState;
import io.nvmf4j.target.HostKeys;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Describes how two configurations differ. It uses the TOML's names for settings, and never shows a secret. */
public final class ConfigDiff {
    /** A listener, subsystem, host or namespace. {@code subsystem} is empty for the first two. */
    private record Item(String kind, Object name, String subsystem) {
        @Override
        public String toString() {
            return kind + " " + name + (subsystem.isEmpty() ? "" : " of " + subsystem);
        }
    }

    private ConfigDiff() {}

    /** The changes that a reload applies, with removals first. */
    public static List<String> between(Config before, Config after) {
        List<String> lines = new ArrayList<>();
        Map<Item, Supplier<Map<String, Object>>> old = new LinkedHashMap<>();
        forEachItem(before, old::put);
        forEachItem(after, (item, described) -> {
            Map<String, Object> settings = described.get();
            Supplier<Map<String, Object>> previous = old.remove(item);
            if (previous == null) {
                lines.add("add " + item + (settings.containsKey("backend") ? " on " + settings.get("backend") : ""));
            } else {
                changes(previous.get(), settings).forEach(change -> lines.add("change " + item + ": " + change));
            }
        });
        return Stream.concat(old.keySet().stream().map(item -> "remove " + item), lines.stream())
                .toList();
    }

    /** The changes that need a restart. */
    public static List<String> between(Config.Settings before, Config.Settings after) {
        return changes(settings(before), settings(after));
    }

    public static List<String> between(StorageConfig before, StorageConfig after) {
        return changes(settings(before), settings(after));
    }

    /** The changes that a listener cannot take while it exists. */
    public static List<String> between(ListenerConfig before, ListenerConfig after) {
        return changes(fixedSettings(before), fixedSettings(after));
    }

    private static List<String> changes(Map<String, Object> before, Map<String, Object> after) {
        Set<String> keys = new LinkedHashSet<>(before.keySet());
        keys.addAll(after.keySet());
        return keys.stream()
                .filter(key -> !Objects.equals(before.get(key), after.get(key)))
                .map(key -> before.get(key) instanceof HostKeys && after.get(key) instanceof HostKeys
                        ? "new " + key
                        : key + " from " + show(before.get(key)) + " to " + show(after.get(key)))
                .toList();
    }

    private static String show(@Nullable Object value) {
        return switch (value) {
            case null -> "unset";
            case HostKeys _ -> "set";
            case AnaState state -> ConfigReader.nameOf(state);
            case Duration time -> Durations.show(time);
            default -> value.toString();
        };
    }

    /** An item's settings are listed only when they are needed, since there may be very many items. */
    private static void forEachItem(Config config, BiConsumer<Item, Supplier<Map<String, Object>>> action) {
        config.listeners()
                .forEach(listener ->
                        action.accept(new Item("listener", listener.address(), ""), () -> settings(listener)));
        for (SubsystemConfig subsystem : config.subsystems()) {
            action.accept(new Item("subsystem", subsystem.nqn(), ""), () -> settings(subsystem));
            subsystem
                    .hosts()
                    .orElse(Map.of())
                    .forEach((host, keys) -> action.accept(
                            new Item("host", host, subsystem.nqn()),
                            () -> map("keys", config.keptOut().containsKey(host) ? "unreadable" : keys)));
            for (NamespaceConfig namespace : subsystem.namespaces()) {
                action.accept(new Item("namespace", namespace.nsid(), namespace.nqn()), () -> settings(namespace));
            }
        }
    }

    private static Map<String, Object> settings(Config.Settings target) {
        Map<String, Object> all = map("reactors", target.reactors(), "max_queues", target.maxQueues());
        all.putAll(map("cpus", target.cpus()));
        all.putAll(map("max_transfer", target.maxTransferBytes(), "state_dir", target.stateDirectory()));
        TransportConfig transport = target.transport();
        all.putAll(map("in_capsule_data_size", transport.inCapsuleBytes()));
        all.putAll(map("relaxed_ordering", transport.relaxedOrdering()));
        all.putAll(map("shared_receive_queues", transport.sharedReceiveQueues()));
        all.putAll(map("control", target.control(), "metrics", target.metrics()));
        return all;
    }

    private static Map<String, Object> settings(ListenerConfig listener) {
        Map<String, Object> all = map("port_id", listener.id(), "subsystems", listener.subsystems());
        all.putAll(fixedSettings(listener));
        all.put("referrals", listener.referrals());
        for (int group = 1; group <= ConfigReader.MAX_ANA_GROUP; group++) {
            all.put("ANA group " + group, listener.anaStates().getOrDefault(group, AnaState.OPTIMIZED));
        }
        return all;
    }

    private static Map<String, Object> fixedSettings(ListenerConfig listener) {
        return map("tos", listener.typeOfService(), "ack_timeout", listener.ackTimeout());
    }

    private static Map<String, Object> settings(SubsystemConfig subsystem) {
        String access = subsystem.anyHost() ? "any host" : subsystem.hosts().isPresent() ? "listed hosts" : "loopback";
        Map<String, Object> all = map("access", access, "serial", subsystem.serial(), "model", subsystem.model());
        all.putAll(map("firmware", subsystem.firmware(), "max_io_queues", subsystem.maxIoQueues()));
        all.putAll(map("cntlid_min", subsystem.minControllerId(), "cntlid_max", subsystem.maxControllerId()));
        return all;
    }

    private static Map<String, Object> settings(NamespaceConfig namespace) {
        Map<String, Object> all = settings(namespace.storage());
        all.putAll(map("size", namespace.sizeBytes(), "create", namespace.create()));
        all.putAll(map("ana_group", Optional.of(namespace.anaGroup()).filter(group -> group != 0)));
        all.putAll(map("uuid", namespace.uuid(), "nguid", namespace.nguid(), "reservations", namespace.reservations()));
        all.putAll(map("max_iops", namespace.maxIops(), "max_bytes_per_second", namespace.maxBytesPerSecond()));
        return all;
    }

    private static Map<String, Object> settings(StorageConfig storage) {
        Map<String, Object> all = map("backend", storage.backend(), "read_only", storage.readOnly());
        all.put("engine", storage.engine());
        StorageConfig.Ceph ceph = storage.ceph();
        all.putAll(map("ceph_conf", ceph.conf(), "ceph_user", ceph.user(), "ceph_keyring", ceph.keyring()));
        if (storage.blockSize() != StorageConfig.DEFAULT_BLOCKS) {
            all.put("block_size", storage.blockSize() > 0 ? (Object) storage.blockSize() : "filesystem");
        }
        return all;
    }

    /** Makes a sorted map of alternating names and values. An empty optional is left out. */
    private static Map<String, Object> map(Object... pairs) {
        Map<String, Object> map = new TreeMap<>();
        for (int i = 0; i < pairs.length; i += 2) {
            String key = (String) pairs[i];
            Optional<?> value = pairs[i + 1] instanceof Optional<?> optional ? optional : Optional.of(pairs[i + 1]);
            value.ifPresent(present -> map.put(key, present));
        }
        return map;
    }
}
