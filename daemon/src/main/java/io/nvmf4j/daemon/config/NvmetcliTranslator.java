package io.nvmf4j.daemon.config;

import io.nvmf4j.daemon.config.ConfigNode.Group;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.AnaState;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * Translates nvmetcli's config.json into the nodes of our TOML, keeping the JSON's line numbers. Where nvmet's default
 * differs from ours, it sets nvmet's, so that hosts see no change.
 */
final class NvmetcliTranslator {
    /** An unknown setting that matches this is an error, because ignoring it could admit someone. */
    private static final Pattern ABOUT_SECURITY = Pattern.compile("allow|auth|chap|key|psk|secret|secur|tls|treq|tsas");

    private final Path directory;
    private final Problems problems;
    private final Set<String> listedHosts = new HashSet<>();

    /** The listed hosts that "hosts" has no entry for, each with its line. */
    private final Map<String, Integer> undescribedHosts = new HashMap<>();

    private final Map<String, Set<Integer>> anaGroups = new HashMap<>();

    /** The "param" table of each port that is served, with its inline_data_size unless that is the default. */
    private final Map<TableReader, Optional<Integer>> inlineSizes = new LinkedHashMap<>();

    NvmetcliTranslator(Path directory, Problems problems) {
        this.directory = directory;
        this.problems = problems;
    }

    Group translate(ConfigNode json) {
        TableReader root = new TableReader(json, "an nvmetcli file", problems);
        Group toml = new Group(1);
        Group target = new Group(1);
        // A host that reconnects resends its outstanding commands, with the transfer sizes that nvmet accepted.
        target.put("max_transfer", 1, "4M");
        toml.members().put("target", target);
        List<Group> subsystems =
                root.tables("subsystems", "a subsystem").map(this::subsystem).toList();
        root.tables("ports", "a port").forEach(port -> listener(port).ifPresent(node -> toml.add("listener", node)));
        inCapsuleSize(target);
        root.tables("hosts", "a host").forEach(host -> host(host).ifPresent(node -> toml.add("host", node)));
        undescribedHosts.forEach(this::warnOfNoKey);
        subsystems.forEach(node -> toml.add("subsystem", node));
        TableReader discovery = root.table("discovery");
        String wellKnown = Nqn.DISCOVERY.toString();
        differs(discovery, "nqn", Set.of(wellKnown), "discovery answers only to " + wellKnown);
        finish(discovery, root);
        if (!toml.members().containsKey("listener") && !problems.hasErrors()) {
            root.error("ports", "it has no port of type rdma or tcp, so there is nothing to listen on: add one");
        }
        return toml;
    }

    private Optional<Group> host(TableReader host) {
        Group out = new Group(host.line());
        copy(host.require("nqn", "\"nqn.2026-12.org.example:host\""), "nqn", out, "nqn");
        String nqn = host.text("nqn").orElse("");
        undescribedHosts.remove(nqn);
        TableReader dhchap = host.table("dhchap");
        copy(dhchap, "key", out, "key");
        copy(dhchap, "ctrl_key", out, "controller_key");
        // nvmetcli saves hash and dhgroup even for a host without a key.
        Group unused = new Group(0);
        boolean hasKey = out.members().containsKey("key");
        copy(dhchap, "hash", hasKey ? out : unused, "hash");
        copy(dhchap, "dhgroup", hasKey ? out : unused, "group");
        finish(dhchap, host);
        if (!listedHosts.contains(nqn)) {
            if (hasKey) {
                host.warn("nqn", "no subsystem lists host " + Text.quote(nqn) + ", so as in nvmet its key is not used");
            }
            return Optional.empty();
        }
        if (!hasKey) {
            warnOfNoKey(nqn, host.line("nqn"));
        }
        return out.members().size() > 1 ? Optional.of(out) : Optional.empty();
    }

    private void warnOfNoKey(String nqn, int line) {
        problems.warn(
                line,
                "host " + Text.quote(nqn) + " has no DH-HMAC-CHAP key here, and gets in by its name alone. nvmetcli"
                        + " 0.8 saves no keys: if nvmet has one in hosts/NQN/dhchap_key, add it");
    }

    private Group subsystem(TableReader subsystem) {
        Group out = new Group(subsystem.line());
        copy(subsystem, "nqn", out, "nqn");
        TableReader attr = subsystem.table("attr");
        boolean anyHost = attr.flag("allow_any_host").orElse(false);
        if (anyHost) {
            out.put("allow_any_host", attr.line("allow_any_host"), true);
        }
        Map<String, Integer> hosts = subsystem.list("allowed_hosts", text -> text);
        listedHosts.addAll(hosts.keySet());
        hosts.forEach(undescribedHosts::putIfAbsent);
        if (!anyHost || !hosts.isEmpty()) {
            out.members().put("allow_hosts", array(subsystem.line("allowed_hosts"), hosts));
        }
        copy(attr, "serial", out, "serial");
        out.put("model", attr.line(), "Linux");
        copy(attr, "model", out, "model");
        copy(attr, "firmware", out, "firmware");
        copyNumber(attr, "cntlid_min", out, "cntlid_min");
        copyNumber(attr, "cntlid_max", out, "cntlid_max");
        copyNumber(attr, "qid_max", out, "max_io_queues");
        differs(attr, "version", Set.of("1.4", "1.4.0"), "hosts see NVMe 1.4");
        differs(attr, "ieee_oui", Set.of("0", "0x000000"), "hosts see 0");
        protection(attr);
        subsystem.tables("passthru", "passthru").forEach(NvmetcliTranslator::refuseIfUsed);
        Set<Integer> groups = anaGroups.computeIfAbsent(subsystem.text("nqn").orElse(""), _ -> new TreeSet<>());
        subsystem.tables("namespaces", "a namespace").forEach(ns -> out.add("namespace", namespace(ns, groups::add)));
        finish(attr, subsystem);
        return out;
    }

    /**
     * nvmetcli saves "passthru" for every subsystem, and without "enable". Only a device path shows that it is in use.
     */
    private static void refuseIfUsed(TableReader passthru) {
        boolean hasPath = hasPath(passthru.table("device"));
        if (passthru.flag("enable").orElse(hasPath)) {
            passthru.error(
                    "enable",
                    "there is no passthrough here: remove passthru, and list the controller's block devices as namespaces");
        }
    }

    /** nvmet shows a path that was never set as "(null)". */
    private static boolean hasPath(TableReader device) {
        return setting(device, "path").filter(path -> !path.equals("(null)")).isPresent();
    }

    private Group namespace(TableReader namespace, Consumer<Integer> usedGroups) {
        Group out = new Group(namespace.line());
        copyNumber(namespace, "nsid", out, "nsid");
        TableReader device = namespace.table("device");
        if (hasPath(device)) {
            device.get("path", this::absolute).ifPresent(path -> out.put("backend", device.line("path"), path));
        }
        out.put("block_size", device.line(), "filesystem");
        for (String key : List.of("uuid", "nguid")) {
            // Linux drops a namespace that gains an identifier.
            String id = setting(device, key)
                    .flatMap(_ -> device.get(key, NamespaceReader::identifier))
                    .filter(value -> !value.equals(NamespaceReader.NONE))
                    .map(Object::toString)
                    .orElse("none");
            out.put(key, device.line(key), id);
        }
        TableReader ana = namespace.table("ana");
        Optional<Integer> inner = ana.number("grpid", 0, ConfigReader.MAX_ANA_GROUP);
        int group = namespace
                .number("ana_grpid", 0, ConfigReader.MAX_ANA_GROUP)
                .or(() -> inner)
                .orElse(1);
        if (group > 1) {
            out.put("ana_group", namespace.line("ana_grpid"), group);
            usedGroups.accept(group);
        }
        TableReader resv = namespace.table("resv");
        resv.flag("enable").ifPresent(on -> out.put("reservations", resv.line("enable"), on));
        if (!namespace.flag("enable").orElse(false)) {
            out.put("enabled", namespace.line("enable"), false);
            if (!namespace.has("enable")) {
                namespace.warn("nsid", "this namespace is off, as in nvmet: to serve it, add \"enable\": 1");
            }
        }
        finish(device, ana, resv, namespace);
        return out;
    }

    /** The TOML may be put in another directory, where a relative path would name other storage. */
    private String absolute(String path) {
        return NamespaceReader.path(directory, path).toString();
    }

    private Optional<Group> listener(TableReader port) {
        Group out = new Group(port.line());
        Optional<String> address = address(port.table("addr"), "port");
        if (address.isEmpty()) {
            return Optional.empty();
        }
        out.put("address", port.table("addr").line("traddr"), address.get());
        copyNumber(port.require("portid", "1"), "portid", out, "port_id");
        Map<String, Integer> subsystems = port.list("subsystems", text -> text);
        out.members().put("subsystems", array(port.line("subsystems"), subsystems));
        anaStates(port, subsystems.keySet(), out);
        port.tables("referrals", "a referral").forEach(referral -> {
            referral.require("name", "\"other\"");
            if (referral.flag("enable").orElse(false)) {
                TableReader addr = referral.table("addr");
                differs(addr, "portid", Set.of("0"), "a referral's port id is 0");
                address(addr, "referral")
                        .ifPresent(uri -> out.add("referrals", new ConfigNode.Value(addr.line(), uri)));
                finish(referral);
            } else {
                referral.warn("name", "this referral is off, as in nvmet, and is left out");
            }
        });
        TableReader param = port.table("param");
        inlineSizes.put(
                param,
                setting(param, "inline_data_size")
                        .flatMap(_ -> param.number("inline_data_size", -1, Integer.MAX_VALUE))
                        .filter(size -> size >= 0));
        differs(param, "max_queue_size", Set.of("-1", "256"), "a queue has up to 256 entries");
        protection(param);
        finish(param, port);
        return Optional.of(out);
    }

    /** nvmet has a size for each port, and we have one for all. It is the largest that exceeds no port's. */
    private void inCapsuleSize(Group target) {
        int usual = TransportSpec.DEFAULTS.inCapsuleBytes();
        int least = inlineSizes.values().stream()
                .mapToInt(size -> size.orElse(usual))
                .min()
                .orElse(usual);
        int chosen = TransportSpec.inCapsuleBytesWithin(least);
        if (chosen != usual) {
            target.put("in_capsule_data_size", 1, chosen);
        }
        inlineSizes.forEach((param, size) -> {
            if (size.orElse(chosen) != chosen) {
                differs(param, "inline_data_size", Set.of(), "hosts put up to " + chosen + " bytes in a capsule");
            }
        });
    }

    /** In nvmet only group 1 starts optimized. */
    private void anaStates(TableReader port, Collection<String> subsystems, Group out) {
        Map<Integer, AnaState> states = new TreeMap<>();
        subsystems.forEach(nqn ->
                anaGroups.getOrDefault(nqn, Set.of()).forEach(group -> states.put(group, AnaState.INACCESSIBLE)));
        port.tables("ana_groups", "an ANA group").forEach(group -> {
            TableReader ana = group.table("ana");
            Optional<AnaState> state = ana.get("state", ConfigReader::anaState);
            group.require("grpid", "1")
                    .number("grpid", 1, ConfigReader.MAX_ANA_GROUP)
                    .ifPresent(
                            id -> states.put(id, state.orElse(id == 1 ? AnaState.OPTIMIZED : AnaState.INACCESSIBLE)));
            finish(ana, group);
        });
        Group table = new Group(port.line("ana_groups"));
        states.forEach((group, state) -> table.put(group.toString(), table.line(), ConfigReader.nameOf(state)));
        if (!states.isEmpty()) {
            out.members().put("ana", table);
        }
    }

    /** Returns empty, with a warning or an error, if the transport is neither RDMA nor TCP. */
    private Optional<String> address(TableReader addr, String what) {
        String type = word(addr, "trtype");
        if (Set.of("", "loop", "fc", "pci").contains(type)) {
            String kind = type.isEmpty() ? "without a type" : "of type " + type;
            addr.warn("trtype", "this " + what + " " + kind + " is left out: only rdma and tcp are served");
            return Optional.empty();
        }
        if (!type.equals("rdma") && !type.equals("tcp")) {
            addr.error("trtype", "there is no transport " + Text.quote(type) + ": choose rdma or tcp");
            return Optional.empty();
        }
        String family = word(addr, "adrfam");
        if (!Set.of("", "ipv4", "ipv6").contains(family)) {
            addr.error("adrfam", "only the families ipv4 and ipv6 are served, not " + Text.quote(family));
        }
        String noTls = "nvmf4j has no TLS, and will not serve in the clear what asks for it: ";
        String treq = word(addr, "treq");
        if (!Set.of("", "not specified", "not required", "required").contains(treq)) {
            addr.error(
                    "treq", "treq " + Text.quote(treq) + " may ask for TLS: if it does not, write \"not specified\"");
        } else if (treq.equals("required")) {
            addr.error("treq", noTls + "keep this " + what + " on nvmet, or set treq to \"not specified\"");
        }
        if (type.equals("tcp") && !Set.of("", "none", "reserved").contains(word(addr, "tsas"))) {
            addr.error("tsas", noTls + "keep this " + what + " on nvmet, or set tsas to \"none\"");
        } else if (type.equals("rdma")) {
            differs(addr, "tsas", Set.of("connected", "reserved", "none"), "queue pairs are reliable and connected");
        }
        String host = setting(addr, "traddr").orElse(family.equals("ipv6") ? "::" : "0.0.0.0");
        if (setting(addr, "traddr").isEmpty()) {
            addr.error("traddr", "this " + what + " needs traddr: give an IP address, or " + host + " for all");
        }
        int service = setting(addr, "trsvcid")
                .flatMap(_ -> addr.number("trsvcid", 0, 0xFFFF))
                .orElse(Endpoint.DEFAULT_PORT);
        finish(addr);
        TransportType transport = type.equals("tcp") ? TransportType.TCP : TransportType.RDMA;
        return Optional.of(new Endpoint(transport, host.replaceAll("^\\[|]$", ""), service).toString());
    }

    private static void protection(TableReader table) {
        if (table.flag("pi_enable").orElse(false)) {
            table.warn("pi_enable", "pi_enable is not honoured: hosts get no protection information");
        }
    }

    private static void differs(TableReader table, String key, Set<String> asHere, String fact) {
        setting(table, key)
                .filter(value -> !asHere.contains(value.toLowerCase(Locale.ROOT)))
                .ifPresent(value -> table.warn(key, key + " " + Text.quote(value) + " is not honoured: " + fact));
    }

    private static void finish(TableReader... tables) {
        for (TableReader table : tables) {
            table.unknown().forEach((key, message) -> {
                if (ABOUT_SECURITY.matcher(key).find()) {
                    table.error(key, message + " (it may be about security, so it is not ignored)");
                } else {
                    table.warn(key, message + " (ignored)");
                }
            });
        }
    }

    /** nvmetcli saves what is unset as an empty string. */
    private static Optional<String> setting(TableReader table, String key) {
        return table.text(key).filter(text -> !text.isEmpty());
    }

    private static String word(TableReader table, String key) {
        return table.text(key).orElse("").toLowerCase(Locale.ROOT);
    }

    private static void copy(TableReader from, String key, Group to, String name) {
        setting(from, key).ifPresent(text -> to.put(name, from.line(key), text));
    }

    /** A value that is not a number is copied as text, and {@link ConfigReader} reports it. */
    private static void copyNumber(TableReader from, String key, Group to, String name) {
        setting(from, key).ifPresent(text -> {
            boolean whole = text.matches("\\d{1,18}(\\.0)?");
            to.put(name, from.line(key), whole ? (Object) TableReader.wholeNumber(text, 0, Long.MAX_VALUE) : text);
        });
    }

    private static ConfigNode.Array array(int line, Map<String, Integer> lines) {
        ConfigNode.Array array = new ConfigNode.Array(line);
        lines.forEach((text, at) -> array.elements().add(new ConfigNode.Value(at, text)));
        return array;
    }
}
