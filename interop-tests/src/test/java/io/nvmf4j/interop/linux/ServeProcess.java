package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Shell;
import java.net.URI;
import java.util.List;

/** A running {@code nvmf4j serve} in the guest. The lab that started it kills it, unless it was stopped before. */
record ServeProcess(GuestProcess process, Endpoint endpoint, String nqn) {
    /** Returns once the target accepts connections. The arguments name the storage and who may use it. */
    static ServeProcess start(Shell shell, Endpoint endpoint, String arguments) {
        String nqn = "nqn.2026-12.org.example:serve-" + endpoint.port();
        GuestProcess process = shell.start(
                "nvmf4j serve %s --nqn %s --listen %s".formatted(arguments, nqn, Shell.quote(endpoint.uri())));
        process.awaitLine("^ready ");
        return new ServeProcess(process, endpoint, nqn);
    }

    URI uri() {
        return endpoint.uri(nqn);
    }

    String log() {
        return process.stderr();
    }

    /** Stops it as systemd would, and fails unless it ends well and has had nothing to complain about. */
    void stopWithoutWarnings() {
        stop();
        assertThat(warnings()).isEmpty();
    }

    void stop() {
        process.signal("TERM");
        process.await().orFail();
    }

    List<String> warnings() {
        return log().lines()
                .filter(line -> line.matches("(?i).*\\b(warn|warning|error|\\w*exception)\\b.*"))
                .toList();
    }
}
