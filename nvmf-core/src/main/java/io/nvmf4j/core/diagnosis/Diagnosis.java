package io.nvmf4j.core.diagnosis;

import java.io.IOException;
import java.io.Serializable;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One thing that is wrong. It is made where a failure is understood and travels among the causes of the exception, so an
 * ordinary error and the doctor say the same.
 */
public record Diagnosis(FailureCause cause, String seen, String remedy) implements Serializable {
    /** The diagnosis behind a failure, if it has one. */
    public static Optional<Diagnosis> of(Throwable failure) {
        for (Throwable link = failure; link != null; link = link.getCause()) {
            if (link instanceof Carrier carrier) {
                return Optional.of(carrier.diagnosis);
            }
        }
        return Optional.empty();
    }

    /** For a stall that only large messages meet. */
    public static Diagnosis ofLargePackets(String seen, String host) {
        return FailureCause.LARGE_PACKETS.seen(
                seen,
                "Unless the target hangs, the path drops large packets: find its limit with 'ping -M do -s SIZE " + host
                        + "', then raise the switches' MTU, or run 'ip link set INTERFACE mtu 1500' at both ends");
    }

    /** One line. A remedy that is written as a sentence follows a full stop. */
    public String message() {
        return seen + (Character.isUpperCase(remedy.charAt(0)) ? ". " : ": ") + remedy;
    }

    public IOException failure() {
        return failure(null);
    }

    public IOException failure(@Nullable Throwable behind) {
        return new Carrier(this, behind);
    }

    private static final class Carrier extends IOException {
        private static final long serialVersionUID = 1;

        private final Diagnosis diagnosis;

        Carrier(Diagnosis diagnosis, @Nullable Throwable behind) {
            super(diagnosis.message(), behind);
            this.diagnosis = diagnosis;
        }
    }
}
