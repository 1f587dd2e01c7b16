package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.cli.config.Config;
import io.nvmf4j.cli.config.Config.Port;
import io.nvmf4j.cli.config.Config.Volume;
import io.nvmf4j.cli.config.Difference;
import io.nvmf4j.core.machine.Sysfs;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.TransportType;
import io.nvmf4j.target.TargetStatus;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * Finds what a valid file asks of a running target and cannot have, before anything is changed. The thread that reloads
 * owns it.
 */
final class Transition {
    /** Longer than the wait for a lock, so that a reload learns of storage that another program holds. */
    static final Duration OPENING_TIME = Duration.ofSeconds(7);

    private final Path file;
    private final Config before;
    private final Config after;
    private final Map<String, Disk> disks;
    private final Reload reload;
    private final Growth growth = new Growth();
    private final Map<Volume, CompletableFuture<?>> roomChecks = new LinkedHashMap<>();
    private final List<Disk> fresh = new ArrayList<>();
    private final List<Disk> replacements = new ArrayList<>();

    Transition(Path file, Config before, Config after, Map<String, Disk> disks, Reload reload) {
        this.file = file;
        this.before = before;
        this.after = after;
        this.disks = disks;
        this.reload = reload;
    }

    /** The disks of the new configuration: those that stay, untouched, and new ones that are not yet open. */
    Map<String, Disk> planDisks(TargetStatus status) {
        Map<String, Long> servedSizes = new HashMap<>();
        status.namespaces()
                .forEach(served -> servedSizes.putIfAbsent(
                        "namespace " + served.nsid() + " of " + served.subsystemNqn(), served.sizeBytes()));
        Map<String, StorageCheck> checks = new HashMap<>();
        after.volumes().forEach(volume -> {
            Disk disk = disks.get(volume.key());
            if (disk != null && disk.backend != null) {
                checks.put(
                        volume.key(),
                        StorageCheck.start(disk.backend, volume.storage().backend()));
            }
        });
        StorageCheck.await(checks.values());
        Map<String, Disk> planned = new LinkedHashMap<>();
        after.volumes().forEach(volume -> {
            Disk disk = disks.get(volume.key());
            StorageCheck check = checks.get(volume.key());
            if (check != null && check.isReplaced()) {
                disk = new Disk(volume);
                replacements.add(disk);
            } else if (disk != null && check != null) {
                keep(
                        disk.volume,
                        volume,
                        check,
                        servedSizes.getOrDefault(
                                disk.volume.name(), check.backend().sizeBytes()));
            } else if (disk == null || !disk.volume.storage().equals(volume.storage())) {
                disk = new Disk(volume);
            }
            planned.put(volume.key(), disk);
        });
        checkIdentifiers(planned);
        return planned;
    }

    /** The disks that take up other storage at a served path. They are opened once the old storage is closed. */
    List<Disk> replacements() {
        return replacements;
    }

    /** Hosts follow configured identifiers, so those may not pass to other storage while their own is still served. */
    private void checkIdentifiers(Map<String, Disk> planned) {
        Map<String, Disk> servedByName = new HashMap<>();
        disks.values().stream()
                .filter(old -> old.backend != null)
                .forEach(old -> servedByName.put(old.volume.name(), old));
        after.volumes().filter(Transition::hasConfiguredIds).forEach(volume -> {
            Disk old = servedByName.get(volume.name());
            if (old != null
                    && isSameName(old.volume, volume)
                    && !old.volume.key().equals(volume.key())
                    && planned.get(old.volume.key()) == old) {
                error(
                        volume,
                        "has the identifiers by which hosts know "
                                + Text.quote(old.volume.storage().backend())
                                + ", which is still served: move uuid and nguid with their storage, or add that in a later reload");
            }
        });
    }

    private static boolean hasConfiguredIds(Volume volume) {
        return volume.uuid().isPresent() && volume.nguid().isPresent();
    }

    private void keep(Volume old, Volume volume, StorageCheck check, long servedBytes) {
        for (String change : Difference.between(old.storage(), volume.storage())) {
            error(
                    volume,
                    "cannot change " + change + " while it is served: disable it, reload, then change and enable it");
        }
        long leastBytes = volume.sizeBytes().orElse(0L);
        if (leastBytes != 0 && leastBytes < servedBytes && !volume.sizeBytes().equals(old.sizeBytes())) {
            refuseToShrink(volume, servedBytes, leastBytes);
        }
        if (!isSameName(old, volume)) {
            reload.warnings.add(volume.name() + " gets another id, UUID or NGUID, so hosts take it for another disk");
        }
        if (leastBytes > servedBytes && !volume.sizeBytes().equals(old.sizeBytes())) {
            roomChecks.put(volume, Background.call(() -> {
                StoragePaths.requireRoom(volume);
                return true;
            }));
        }
        growth.add(volume.name(), check, servedBytes, leastBytes);
    }

    /** Refuses a size that served storage cannot reach, so that no other is extended for a file that fails. */
    void checkRoom() {
        Background.await(roomChecks.values(), Background.ANSWER_TIME);
        roomChecks.forEach((volume, check) -> {
            if (check.isCompletedExceptionally()) {
                error(volume, "cannot grow: " + Failures.describe(check.exceptionNow()));
            }
        });
    }

    /** Storage that moves between subsystems is still locked by the old one, and is opened once that has let go. */
    void openNew(Map<String, Disk> planned, Disk.Opener opener) {
        List<String> held = before.volumes()
                .filter(volume -> !volume.storage().isInMemory())
                .map(volume -> volume.storage().backend())
                .toList();
        Map<Disk, CompletableFuture<?>> attempts = new LinkedHashMap<>();
        planned.values().stream()
                .filter(disk -> !disks.containsValue(disk)
                        && !held.contains(disk.volume.storage().backend()))
                .forEach(disk -> attempts.put(disk, disk.startOpening(opener)));
        fresh.addAll(attempts.keySet());
        Background.await(fresh.stream().map(disk -> disk.answered).toList(), Background.ANSWER_TIME);
        attempts.keySet().removeIf(disk -> !disk.answered.isDone() && !replacesServed(disk.volume));
        Background.await(attempts.values(), OPENING_TIME);
        for (Disk disk : fresh) {
            if (disk.isOpening() && replacesServed(disk.volume)) {
                error(disk.volume, "keeps its storage, since the new one does not answer: mend that, and reload again");
            } else {
                check(disk);
            }
        }
    }

    private boolean replacesServed(Volume volume) {
        return disks.values().stream()
                .anyMatch(old -> old.backend != null && old.volume.name().equals(volume.name()));
    }

    private void check(Disk disk) {
        Throwable failure = disk.failure();
        Backend backend = disk.available();
        if (failure != null && !(failure instanceof Disk.Late)) {
            String cause = Failures.describe(failure);
            error(
                    disk.volume,
                    "cannot be served: " + cause
                            + (cause.contains("locked") && replacesServed(disk.volume)
                                    ? ". If this is the namespace's own file under a new name, reload with enabled = false first"
                                    : ""));
        } else if (backend != null) {
            checkSuccessor(
                    disk.volume,
                    Math.max(backend.sizeBytes(), disk.volume.sizeBytes().orElse(0L)));
        }
    }

    /** Other storage under the same identifiers is the same disk to a host. */
    private void checkSuccessor(Volume volume, long sizeBytes) {
        boolean named = hasConfiguredIds(volume);
        for (Disk old : disks.values()) {
            if (named && old.backend != null && isSameName(old.volume, volume) && sizeBytes < old.backend.sizeBytes()) {
                refuseToShrink(volume, old.backend.sizeBytes(), sizeBytes);
            }
        }
    }

    /** Tries each new TCP port, since the listener that it replaces would be gone before the target found it taken. */
    void checkPorts(List<URI> listening) {
        for (Port port : after.ports()) {
            Endpoint endpoint = NvmeUri.of(port.address()).endpoint();
            if (endpoint.transport() == TransportType.TCP
                    && endpoint.port() != 0
                    && LocalAddresses.has(endpoint.host())
                    && listening.stream()
                            .noneMatch(uri -> holdsPortOf(NvmeUri.of(uri).endpoint(), endpoint))) {
                try (ServerSocketChannel trial = ServerSocketChannel.open()) {
                    trial.bind(new InetSocketAddress(InetAddress.ofLiteral(endpoint.host()), endpoint.port()));
                } catch (IOException e) {
                    reload.errors.add(file + ": cannot listen on " + endpoint + " (" + e.getMessage()
                            + "): free the port, or choose another");
                }
            }
        }
    }

    /** Whether a listener of ours would make the trial fail. An iWARP listener holds its TCP port too. */
    private static boolean holdsPortOf(Endpoint ours, Endpoint wanted) {
        return ours.port() == wanted.port()
                && overlap(ours.host(), wanted.host())
                && (ours.transport() == TransportType.TCP
                        || Sysfs.SYSTEM.ports().stream()
                                .anyMatch(port -> port.kind().equals("iWARP")));
    }

    private static boolean overlap(String one, String other) {
        try {
            InetAddress first = InetAddress.ofLiteral(one);
            InetAddress second = InetAddress.ofLiteral(other);
            return first.equals(second) || first.isAnyLocalAddress() || second.isAnyLocalAddress();
        } catch (IllegalArgumentException e) {
            return true; // A name may stand for any address.
        }
    }

    /** Extending cannot be undone, so it comes after all that could refuse the file, and its own failure refuses nothing. */
    void grow() {
        List<CompletableFuture<?>> extending = new ArrayList<>();
        for (Disk disk : fresh) {
            boolean open = disk.available() != null;
            CompletableFuture<?> extended = disk.startExtending();
            if (open) {
                extending.add(extended);
            } else if (!disk.answered.isDone()) {
                disk.waitBecause("its storage does not answer");
            }
        }
        Background.await(extending, OPENING_TIME);
        fresh.forEach(this::check);
        growth.apply(reload);
    }

    private static boolean isSameName(Volume one, Volume other) {
        return one.name().equals(other.name())
                && one.uuid().equals(other.uuid())
                && one.nguid().equals(other.nguid());
    }

    private void refuseToShrink(Volume volume, long fromBytes, long toBytes) {
        error(volume, "cannot shrink from " + fromBytes + " to " + toBytes + " bytes, since hosts may have data there");
    }

    private void error(Volume volume, String message) {
        reload.errors.add(file + ":" + volume.line() + ": " + volume.name() + " " + message);
    }
}
