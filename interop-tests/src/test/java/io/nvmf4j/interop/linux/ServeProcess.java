package io.nvmf4j.interop.linux;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Shell;
import java.net.URI;
import java.util.Collection;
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

    /** The same with a configuration file, which must serve this subsystem at this endpoint. */
    static ServeProcess startWithConfig(Shell shell, Endpoint endpoint, String nqn, String toml) {
        GuestProcess process = shell.start("echo " + Shell.quote(toml) + " > nvmf4j.toml\n"
                + "exec nvmf4j serve --config nvmf4j.toml --control control --state-dir state");
        process.awaitLine("^ready ");
        return new ServeProcess(process, endpoint, nqn);
    }

    /** Returns the part of a configuration file that listens at these endpoints. */
    static String listeners(Collection<Endpoint> endpoints) {
        return endpoints.stream()
                .map(endpoint -> "[[listener]]\naddress = '%s'\n".formatted(endpoint.uri()))
                .collect(joining());
    }

    URI uri() {
        return endpoint.uri(nqn);
    }

    String log() {
        return process.stderr();
    }

    /** Stops it with SIGTERM, and fails unless it exits with status 0 and has logged no warning or error. */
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
