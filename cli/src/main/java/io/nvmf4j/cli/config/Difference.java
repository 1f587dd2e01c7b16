package io.nvmf4j.cli.config;

import io.nvmf4j.cli.config.Config.Export;
import io.nvmf4j.cli.config.Config.Port;
import io.nvmf4j.cli.config.Config.Storage;
import io.nvmf4j.cli.config.Config.Volume;
import io.nvmf4j.target.AnaState;
import io.nvmf4j.target.HostKeys;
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
import org.jspecify.annotations.Nullable;

/** Says in words how two configurations differ, with the TOML's names for settings and never a key. */
public final class Difference {
    /** Something that has settings. The subsystem is empty unless the item is part of one. */
    private record Item(String kind, Object name, String subsystem) {
        @Override
        public String toString() {
            return kind + " " + name + (subsystem.isEmpty() ? "" : " of " + subsystem);
        }
    }

    private Difference() {}

    /** What a reload applies. */
    public static List<String> between(Config before, Config after) {
        List<String> removals = new ArrayList<>();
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
        old.keySet().forEach(item -> removals.add("remove " + item));
        removals.addAll(lines);
        return removals;
    }

    /** What waits for a restart. */
    public static List<String> between(Config.Settings before, Config.Settings after) {
        return changes(settings(before), settings(after));
    }

    public static List<String> between(Storage before, Storage after) {
        return changes(settings(before), settings(after));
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
            default -> value.toString();
        };
    }

    /** An item's settings are listed only when they are needed, since there may be very many items. */
    private static void forEachItem(Config config, BiConsumer<Item, Supplier<Map<String, Object>>> action) {
        config.ports().forEach(port -> action.accept(new Item("listener", port.address(), ""), () -> settings(port)));
        for (Export export : config.exports()) {
            action.accept(new Item("subsystem", export.nqn(), ""), () -> settings(export));
            export.hosts()
                    .orElse(Map.of())
                    .forEach((host, keys) -> action.accept(
                            new Item("host", host, export.nqn()),
                            () -> map("keys", config.keptOut().containsKey(host) ? "unreadable" : keys)));
            for (Volume volume : export.volumes()) {
                action.accept(new Item("namespace", volume.nsid(), volume.nqn()), () -> settings(volume));
            }
        }
    }

    private static Map<String, Object> settings(Config.Settings target) {
        Map<String, Object> all = map("reactors", target.reactors(), "max_queues", target.maxQueues());
        all.putAll(map("max_transfer", target.maxTransferBytes(), "state_dir", target.stateDirectory()));
        all.putAll(map("control", target.control(), "metrics", target.metrics()));
        return all;
    }

    private static Map<String, Object> settings(Port port) {
        Map<String, Object> all = map("port_id", port.id(), "subsystems", port.subsystems());
        all.put("referrals", port.referrals());
        for (int group = 1; group <= ConfigReader.MAX_ANA_GROUP; group++) {
            all.put("ANA group " + group, port.anaStates().getOrDefault(group, AnaState.OPTIMIZED));
        }
        return all;
    }

    private static Map<String, Object> settings(Export export) {
        String access = export.anyHost() ? "any host" : export.hosts().isPresent() ? "listed hosts" : "loopback";
        Map<String, Object> all = map("access", access, "serial", export.serial(), "model", export.model());
        all.putAll(map("firmware", export.firmware(), "max_io_queues", export.maxIoQueues()));
        all.putAll(map("cntlid_min", export.minControllerId(), "cntlid_max", export.maxControllerId()));
        return all;
    }

    private static Map<String, Object> settings(Volume volume) {
        Map<String, Object> all = settings(volume.storage());
        all.putAll(map("size", volume.sizeBytes(), "create", volume.create()));
        all.putAll(map("ana_group", Optional.of(volume.anaGroup()).filter(group -> group != 0)));
        all.putAll(map("uuid", volume.uuid(), "nguid", volume.nguid(), "reservations", volume.reservations()));
        all.putAll(map("max_iops", volume.maxIops(), "max_bytes_per_second", volume.maxBytesPerSecond()));
        return all;
    }

    private static Map<String, Object> settings(Storage storage) {
        Map<String, Object> all = map("backend", storage.backend(), "read_only", storage.readOnly());
        all.put("engine", storage.engine());
        Config.Ceph ceph = storage.ceph();
        all.putAll(map("ceph_conf", ceph.conf(), "ceph_user", ceph.user(), "ceph_keyring", ceph.keyring()));
        if (storage.blockSize() != Storage.DEFAULT_BLOCKS) {
            all.put("block_size", storage.blockSize() > 0 ? (Object) storage.blockSize() : "filesystem");
        }
        return all;
    }

    /** Of names and values in turn. An empty optional is left out. */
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
