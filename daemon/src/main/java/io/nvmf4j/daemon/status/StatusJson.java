package io.nvmf4j.daemon.status;

import io.nvmf4j.daemon.reload.ReloadResult;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.TargetStatus.ControllerStatus;
import io.nvmf4j.target.TargetStatus.Counters;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Optional;

/** The status for programs. Its members are kept for ever. */
public final class StatusJson {
    private StatusJson() {}

    public static Json of(Overview now, Rates rates, Optional<Path> config, Instant started) {
        TargetStatus status = now.status();
        return new Json()
                .put("health", now.health())
                .put("problems", now.problems().stream().map(Text::printable).toList())
                .put("pid", ProcessHandle.current().pid())
                .put("started", time(started))
                .put("config", config.map(Path::toString))
                .put("last_reload", now.lastReload().map(StatusJson::reload))
                .put("interval_seconds", Math.round(rates.seconds * 1000) / 1000.0)
                .put(
                        "listeners",
                        status.listeners().stream()
                                .map(one -> listener(one, rates))
                                .toList())
                .put(
                        "namespaces",
                        now.namespaces().stream()
                                .map(one -> namespace(one, rates))
                                .toList())
                .put(
                        "hosts",
                        status.hosts().stream().map(one -> host(one, rates)).toList())
                .put(
                        "departures",
                        status.departures().stream().map(StatusJson::departure).toList());
    }

    private static Json listener(TargetStatus.ListenerStatus listener, Rates rates) {
        Json json = new Json()
                .put("address", listener.uri())
                .put("state", listener.problem().isEmpty() ? "listening" : "waiting")
                .put("problem", listener.problem())
                .put("controllers", listener.controllers())
                .put("refusals", listener.refusals())
                .put("last_refusal", listener.lastRefusal());
        return traffic(json, listener.counters(), rates.of(listener));
    }

    private static Json namespace(Overview.Namespace namespace, Rates rates) {
        Json json = new Json()
                .put("subsystem", namespace.nqn())
                .put("nsid", namespace.nsid())
                .put("backend", namespace.backend())
                .put("state", namespace.state())
                .put("problem", namespace.problem());
        namespace.status().ifPresent(served -> {
            json.put("size_bytes", served.sizeBytes()).put("block_size", served.blockSize());
            json.put("delayed_commands", served.delayedCommands());
            traffic(json, served.counters(), rates.of(served));
        });
        return json;
    }

    private static Json host(TargetStatus.HostStatus host, Rates rates) {
        Json json = new Json()
                .put("subsystem", host.subsystemNqn())
                .put("hostnqn", host.hostNqn())
                .put(
                        "controllers",
                        host.controllers().stream()
                                .map(one -> controller(new Json(), one))
                                .toList())
                .put("departures", host.departures());
        return traffic(json, host.counters(), rates.of(host));
    }

    private static Json departure(TargetStatus.Departure departure) {
        Json json = new Json()
                .put("time", time(departure.time()))
                .put("subsystem", departure.subsystemNqn())
                .put("hostnqn", departure.hostNqn())
                .put("cause", departure.cause())
                .put("reason", departure.reason());
        return controller(json, departure.controller());
    }

    private static Json controller(Json json, ControllerStatus controller) {
        return json.put("cntlid", controller.id())
                .put("address", controller.address())
                .put("listener", controller.listener())
                .put("io_queues", controller.ioQueues())
                .put("connected", time(controller.connectedAt()));
    }

    private static Json traffic(Json json, Counters counters, Rates.Rate rate) {
        return json.put("reads", counters.reads())
                .put("writes", counters.writes())
                .put("other_commands", counters.otherCommands())
                .put("read_bytes", counters.readBytes())
                .put("written_bytes", counters.writtenBytes())
                .put("errors", counters.errors())
                .put("iops", rate.iops())
                .put("bytes_per_second", rate.bytesPerSecond())
                .put("latency_us", rate.latency().map(StatusJson::latency))
                .put("overall_latency_us", Rates.latency(counters).map(StatusJson::latency));
    }

    private static Json latency(Rates.Latency latency) {
        return new Json()
                .put("mean", latency.meanMicros())
                .put("p50", latency.p50Micros())
                .put("p99", latency.p99Micros());
    }

    public static Json reload(ReloadResult result) {
        return new Json()
                .put("time", result.time().toString())
                .put("ok", result.errors().isEmpty())
                .put("applied", !result.dryRun() && result.isAccepted())
                .put("changes", result.changes().stream().map(Text::printable).toList())
                .put("warnings", result.warnings().stream().map(Text::printable).toList())
                .put("errors", result.errors().stream().map(Text::printable).toList());
    }

    static String time(Instant instant) {
        return instant.truncatedTo(ChronoUnit.SECONDS).toString();
    }
}
