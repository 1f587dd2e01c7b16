package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.cli.config.Config;
import io.nvmf4j.cli.config.Config.Export;
import io.nvmf4j.cli.config.Config.Port;
import io.nvmf4j.cli.config.Config.Volume;
import io.nvmf4j.cli.config.ConfigFile;
import io.nvmf4j.cli.config.Difference;
import io.nvmf4j.cli.config.Problems.Problem;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.TargetStatus;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Predicate;

/**
 * A target that follows a configuration file: it applies reloads, and serves late storage once that appears. Thread-safe.
 * Its lock is never held during a call on storage, but for a bounded wait.
 */
final class ConfiguredTarget implements Served {
    /** Generous: a host that reconnects and finds a namespace missing gives it up. */
    private static final Duration OPENING_TIME_AT_START = Duration.ofSeconds(30);

    private static final Duration DRAIN_TIME = Duration.ofMillis(200);
    private static final Duration RETRY_DELAY = Duration.ofSeconds(1);

    private record Slot(Volume volume, Disk disk) {}

    private final Path file;
    private final Target target;
    private final Disk.Opener opener;
    private final Config.Settings settingsAtStart;
    private volatile Config config;

    /** By {@link Volume#key}. */
    private Map<String, Disk> disks;

    private volatile List<Slot> slots = List.of();
    private volatile boolean closed;
    private boolean retryPlanned;

    private ConfiguredTarget(Path file, Config config, Target target, Map<String, Disk> disks, Disk.Opener opener) {
        this.file = file;
        this.config = config;
        this.settingsAtStart = config.settings();
        this.target = target;
        this.disks = disks;
        this.opener = opener;
    }

    /** Storage that cannot be opened is waited for, unless there is none that can and some is not merely late. */
    static ConfiguredTarget start(Path file, Config config, Target.Builder builder, Disk.Opener opener)
            throws IOException {
        Map<String, Disk> disks = new LinkedHashMap<>();
        config.volumes().forEach(volume -> disks.put(volume.key(), new Disk(volume)));
        Background.await(
                disks.values().stream().map(disk -> disk.attempt(opener)).toList(), OPENING_TIME_AT_START);
        Map<Disk, Backend> open = new LinkedHashMap<>();
        disks.values().forEach(disk -> Optional.ofNullable(disk.available()).ifPresent(it -> open.put(disk, it)));
        ConfiguredTarget started;
        try {
            for (Disk disk : disks.values()) {
                Throwable failure = disk.failure();
                if (open.isEmpty() && failure != null && !(failure instanceof Disk.Late)) {
                    throw new IOException(disk.volume.name() + ": " + Failures.describe(failure), failure);
                }
            }
            config.ports().forEach(port -> builder.listen(port.builder().build()));
            config.exports().forEach(export -> builder.subsystem(subsystem(export, open)));
            open.forEach(Disk::onServed);
            started = new ConfiguredTarget(
                    file, config, builder.drainTime(DRAIN_TIME).start(), disks, opener);
        } catch (IOException | RuntimeException e) {
            disks.values().forEach(Disk::abandon);
            throw e;
        }
        started.recordServed(open.keySet());
        started.settle();
        return started;
    }

    private static Subsystem subsystem(Export export, Map<Disk, Backend> open) {
        Subsystem.Builder builder = export.builder();
        open.forEach((disk, backend) -> {
            if (disk.volume.nqn().equals(export.nqn())) {
                builder.namespace(disk.volume.on(backend));
            }
        });
        return builder.build();
    }

    @Override
    public Target target() {
        return target;
    }

    @Override
    public Optional<Path> configFile() {
        return Optional.of(file);
    }

    @Override
    public List<Wanted> namespaces() {
        return slots.stream()
                .map(slot -> new Wanted(
                        slot.volume.nqn(),
                        slot.volume.nsid(),
                        slot.volume.storage().backend(),
                        Optional.ofNullable(slot.disk.problem)))
                .toList();
    }

    @Override
    public List<String> hostProblems() {
        return List.copyOf(config.keptOut().values());
    }

    @Override
    public synchronized Reload reload(boolean dryRun) {
        Reload reload = new Reload(dryRun);
        ConfigFile read = ConfigFile.read(file);
        for (Problem problem : read.problems().all()) {
            (problem.error() ? reload.errors : reload.warnings).add(problem.place() + ": " + problem.message());
        }
        Config next = read.config().orElse(null);
        if (next == null) {
            return reload.refuse();
        }
        Map<String, Disk> nextDisks = new LinkedHashMap<>();
        try {
            Transition transition = new Transition(file, config, next, disks, reload);
            nextDisks.putAll(transition.planDisks(target.status()));
            transition.checkPorts(target.listeners());
            transition.checkRoom();
            if (!dryRun && reload.errors.isEmpty()) {
                transition.openNew(nextDisks, opener);
            }
            if (!reload.errors.isEmpty()) {
                return reload.refuse();
            }
            Difference.between(settingsAtStart, next.settings())
                    .forEach(change -> reload.warnings.add("only a restart changes " + change));
            reload.changes.addAll(Difference.between(config, next));
            for (Disk disk : transition.replacements()) {
                reload.changes.add(StorageCheck.describeReplacement(
                        disk.volume.name(), disk.volume.storage().backend()));
            }
            transition.grow();
            if (!dryRun) {
                apply(next, nextDisks, reload);
                if (!transition.replacements().isEmpty()) {
                    Background.await(
                            transition.replacements().stream()
                                    .map(disk -> disk.attempt(opener))
                                    .toList(),
                            Transition.OPENING_TIME);
                    serveOpened();
                }
                noteWaits(reload);
            }
        } catch (IOException | RuntimeException e) {
            reload.errors.add(Failures.describe(e));
        } finally {
            nextDisks.values().stream()
                    .filter(disk -> !disks.containsValue(disk))
                    .forEach(Disk::abandon);
        }
        return reload;
    }

    /**
     * Takes away before it adds, so that no host gets in by a mix of the old and the new. Listeners come last, since a host
     * that is refused a subsystem gives it up for good.
     */
    private void apply(Config next, Map<String, Disk> nextDisks, Reload reload) {
        Config before = config;
        Map<String, Disk> disksBefore = disks;
        config = next;
        disks = nextDisks;
        next.volumes().forEach(volume -> Objects.requireNonNull(nextDisks.get(volume.key())).volume = volume);
        disksBefore.values().stream()
                .filter(disk -> !nextDisks.containsValue(disk))
                .forEach(Disk::abandon);
        List<String> nqns = next.exports().stream().map(Export::nqn).toList();
        for (Port old : before.ports()) {
            Optional<Port> port = next.ports().stream()
                    .filter(candidate -> candidate.address().equals(old.address()))
                    .findFirst();
            if (port.isEmpty()) {
                attempt(reload, () -> target.removeListener(old.address()));
            } else if (port.get().subsystems().isPresent()) {
                List<String> both = port.get().subsystems().get().stream()
                        .filter(old::offers)
                        .toList();
                attempt(
                        reload,
                        () -> target.putListener(old.builder().subsystems(both).build()));
            }
        }
        before.exports().stream()
                .filter(export -> !nqns.contains(export.nqn()))
                .forEach(export -> attempt(reload, () -> target.removeSubsystem(export.nqn())));
        next.exports().forEach(export -> attempt(reload, () -> put(export)));
        next.ports()
                .forEach(port ->
                        attempt(reload, () -> target.putListener(port.builder().build())));
        settle();
    }

    private interface Step {
        void run() throws IOException;
    }

    /** One step that fails must not keep a later one from revoking a host. */
    private static void attempt(Reload reload, Step step) {
        try {
            step.run();
        } catch (IOException | RuntimeException e) {
            reload.errors.add(Failures.describe(e));
        }
    }

    /** If the target refuses the whole, it gets the new storage piece by piece, so that only the culprit waits. */
    private void put(Export export) throws IOException {
        List<Disk> fresh = disks.values().stream()
                .filter(disk -> disk.volume.nqn().equals(export.nqn()) && isReady(disk))
                .toList();
        try {
            put(export, fresh::contains);
        } catch (IOException | IllegalArgumentException e) {
            if (goesOn(e)) {
                throw e;
            }
            put(export, _ -> false);
            for (Disk disk : fresh) {
                try {
                    put(export, disk::equals);
                } catch (IOException | IllegalArgumentException refusal) {
                    if (goesOn(refusal)) {
                        throw refusal;
                    }
                    disk.waitBecause(Failures.describe(refusal));
                    disk.abandon();
                }
            }
        }
    }

    private void put(Export export, Predicate<Disk> added) throws IOException {
        Map<Disk, Backend> open = new LinkedHashMap<>();
        for (Disk disk : disks.values()) {
            if (disk.volume.nqn().equals(export.nqn()) && (disk.backend != null || added.test(disk))) {
                open.put(disk, Objects.requireNonNull(disk.available()));
            }
        }
        try {
            target.putSubsystem(subsystem(export, open));
        } catch (IOException e) {
            if (goesOn(e)) {
                onServed(open);
            }
            throw e;
        }
        onServed(open);
    }

    /** Whether the target only stopped waiting for a change. It still makes that change, and so owns its backends. */
    static boolean goesOn(Exception failure) {
        return failure instanceof InterruptedIOException || failure.getCause() instanceof TimeoutException;
    }

    private void onServed(Map<Disk, Backend> open) {
        open.forEach(Disk::onServed);
        recordServed(open.keySet());
    }

    private void recordServed(Collection<Disk> served) {
        List<Volume> volumes = served.stream().map(disk -> disk.volume).toList();
        CompletableFuture<Boolean> recorded = Background.call(() -> {
            volumes.forEach(opener::onServed);
            return true;
        });
        Background.await(List.of(recorded), Background.ANSWER_TIME);
    }

    private static boolean isReady(Disk disk) {
        return disk.backend == null && disk.available() != null;
    }

    private void noteWaits(Reload reload) throws IOException {
        TargetStatus status = target.status();
        status.listeners()
                .forEach(listener -> listener.problem()
                        .ifPresent(problem -> reload.warnings.add("waiting for " + listener.uri() + ": " + problem)));
        for (Slot slot : slots) {
            Optional.ofNullable(slot.disk.problem)
                    .ifPresent(problem -> reload.warnings.add("waiting for " + slot.volume.name() + ": " + problem));
        }
        status.namespaces().stream()
                .filter(namespace -> !namespace.closing())
                .forEach(namespace -> namespace
                        .flushFailure()
                        .ifPresent(failure -> reload.warnings.add("namespace " + namespace.nsid() + " of "
                                + namespace.subsystemNqn() + " cannot be flushed: " + failure)));
        status.namespaces().stream()
                .filter(TargetStatus.NamespaceStatus::closing)
                .forEach(namespace -> reload.warnings.add("namespace " + namespace.nsid() + " of "
                        + namespace.subsystemNqn() + " is no longer served, and closes when its storage is done"));
    }

    /** Publishes the disks, notes why some wait, and has those tried again. With none waiting, nothing runs. */
    private synchronized void settle() {
        slots = disks.values().stream().map(disk -> new Slot(disk.volume, disk)).toList();
        for (Disk disk : disks.values()) {
            Optional.ofNullable(disk.failure()).ifPresent(failure -> disk.waitBecause(Failures.describe(failure)));
        }
        if (!retryPlanned && disks.values().stream().anyMatch(disk -> disk.backend == null)) {
            retryPlanned = true;
            CompletableFuture.delayedExecutor(RETRY_DELAY.toMillis(), TimeUnit.MILLISECONDS, Background.THREADS)
                    .execute(this::retry);
        }
    }

    private void retry() {
        List<CompletableFuture<?>> attempts = new ArrayList<>();
        synchronized (this) {
            disks.values().stream()
                    .filter(disk -> disk.backend == null && !closed)
                    .forEach(disk -> attempts.add(disk.attempt(opener)));
        }
        Background.await(attempts, RETRY_DELAY);
        synchronized (this) {
            retryPlanned = false;
            if (!closed) {
                serveOpened();
            }
        }
    }

    /** Adds the waiting storage that has been opened since. */
    private void serveOpened() {
        settle();
        for (Export export : config.exports()) {
            List<Disk> ready = disks.values().stream()
                    .filter(disk -> disk.volume.nqn().equals(export.nqn()) && isReady(disk))
                    .toList();
            try {
                if (!ready.isEmpty()) {
                    put(export);
                }
            } catch (IOException | RuntimeException e) {
                ready.stream()
                        .filter(disk -> disk.backend == null)
                        .forEach(disk -> disk.waitBecause(Failures.describe(e)));
            }
        }
    }

    @Override
    public void close() throws IOException {
        closed = true;
        synchronized (this) {
            disks.values().forEach(Disk::abandon);
        }
        target.close();
    }
}
