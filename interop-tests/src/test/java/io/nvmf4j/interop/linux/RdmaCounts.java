package io.nvmf4j.interop.linux;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.interop.lab.Shell;

/** The RDMA counters of {@code nvmf4j status --json} at one moment. */
record RdmaCounts(JsonNode counters) {
    /** Asks the control socket as that command does, but without starting a JVM. */
    static RdmaCounts at(Shell shell, String controlSocket) {
        return new RdmaCounts(Json.from(shell, """
                        perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(shift) or die $!;
                          print $s "status json"; $s->shutdown(1); s/^out // and print while <$s>' %s
                        """.formatted(controlSocket)).required("rdma"));
    }

    long get(String name) {
        return counters.required(name).asLong();
    }

    long since(RdmaCounts earlier, String name) {
        return get(name) - earlier.get(name);
    }
}
