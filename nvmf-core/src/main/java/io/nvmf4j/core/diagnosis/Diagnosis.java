package io.nvmf4j.core.diagnosis;

import java.io.IOException;
import java.io.Serializable;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A failure's cause, what was seen, and the remedy. The code that understands a failure makes the diagnosis and puts it
 * in the exception's chain of causes. So an ordinary error message and {@code doctor} always agree.
 */
public record Diagnosis(FailureCause cause, String seen, String remedy) implements Serializable {
    /** Finds the diagnosis in an exception's chain of causes. */
    public static Optional<Diagnosis> of(Throwable failure) {
        for (Throwable link = failure; link != null; link = link.getCause()) {
            if (link instanceof Carrier carrier) {
                return Optional.of(carrier.diagnosis);
            }
        }
        return Optional.empty();
    }

    /** For a connection that carries small messages but stalls on large ones. */
    public static Diagnosis ofLargePackets(String seen, String host) {
        return FailureCause.LARGE_PACKETS.seen(
                seen,
                "Unless the target hangs, the path drops large packets: find its limit with 'ping -M do -s SIZE " + host
                        + "', then raise the switches' MTU, or run 'ip link set INTERFACE mtu 1500' at both ends");
    }

    /** The diagnosis as one line. A remedy that starts with a capital letter becomes a sentence of its own. */
    public String message() {
        return seen + (Character.isUpperCase(remedy.charAt(0)) ? ". " : ": ") + remedy;
    }

    public IOException failure() {
        return failure(null);
    }

    public IOException failure(@Nullable Throwable underlying) {
        return new Carrier(this, underlying);
    }

    private static final class Carrier extends IOException {
        private static final long serialVersionUID = 1;

        private final Diagnosis diagnosis;

        Carrier(Diagnosis diagnosis, @Nullable Throwable underlying) {
            super(diagnosis.message(), underlying);
            this.diagnosis = diagnosis;
        }
    }
}
