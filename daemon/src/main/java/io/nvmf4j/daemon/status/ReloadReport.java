package io.nvmf4j.daemon.status;

import io.nvmf4j.daemon.reload.ReloadResult;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.proto.Text;
import java.time.Instant;
import java.util.List;

/** A reload's result as {@code reload} and {@code status} show it. Its messages are already safe to print. */
public record ReloadReport(
        Instant time, boolean ok, boolean applied, List<String> changes, List<String> warnings, List<String> errors)
        implements Json.Document {
    public static ReloadReport of(ReloadResult result) {
        return new ReloadReport(
                result.time(),
                result.errors().isEmpty(),
                !result.dryRun() && result.isAccepted(),
                result.changes().stream().map(Text::printable).toList(),
                result.warnings().stream().map(Text::printable).toList(),
                result.errors().stream().map(Text::printable).toList());
    }
}
