package io.nvmf4j.proto.fabrics;

import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/** The fabrics that nvmf4j speaks, with their TRTYPE codes from the discovery log. */
public enum TransportType {
    RDMA(1),
    TCP(3);

    private final int code;

    TransportType(int code) {
        this.code = code;
    }

    public int code() {
        return code;
    }

    /** The name that nvme-cli uses: {@code rdma} or {@code tcp}. */
    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }

    public String scheme() {
        return "nvme+" + label();
    }

    public static Optional<TransportType> ofCode(int code) {
        return Arrays.stream(values()).filter(type -> type.code == code).findFirst();
    }
}
