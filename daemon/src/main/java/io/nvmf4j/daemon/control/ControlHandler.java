package io.nvmf4j.daemon.control;

import io.nvmf4j.daemon.control.ControlReply.Status;
import io.nvmf4j.daemon.reload.ReloadResult;
import io.nvmf4j.daemon.reload.Reloader;
import io.nvmf4j.daemon.status.ReloadReport;
import io.nvmf4j.daemon.status.StatusCollector;
import io.nvmf4j.daemon.status.StatusReport;
import io.nvmf4j.daemon.status.StatusTables;
import io.nvmf4j.daemon.text.Json;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;

/** Answers the requests of the control socket: status and reload. Thread-safe. */
public record ControlHandler(StatusCollector status, Reloader reloader) {
    Status answer(List<String> words, PrintStream out, PrintStream err) throws IOException, InterruptedException {
        if (!List.of("status", "reload", "json", "dry-run").containsAll(words)) {
            throw new IOException("the running target is another version, and does not understand " + words);
        }
        if (words.getFirst().equals("reload")) {
            return print(reloader.reload(words.contains("dry-run")), words.contains("json"), out, err);
        }
        StatusReport report = status.withRates();
        if (words.contains("json")) {
            Json.print(report, out);
        } else {
            StatusTables.print(report, out);
        }
        return Status.OK;
    }

    private static Status print(ReloadResult result, boolean asJson, PrintStream out, PrintStream err)
            throws IOException {
        ReloadReport report = ReloadReport.of(result);
        report.warnings().forEach(warning -> err.println("warning: " + warning));
        report.errors().forEach(error -> err.println("error: " + error));
        if (asJson) {
            Json.print(report, out);
        } else {
            report.changes().forEach(out::println);
            (result.isAccepted() ? out : err).println(result.summary());
        }
        return switch (result.outcome()) {
            case APPLIED -> Status.OK;
            case PARTLY_APPLIED, ABORTED -> Status.FAILED;
            case REFUSED -> Status.REFUSED;
        };
    }
}
