package io.nvmf4j.cli.options;

import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.URI;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** A transport address in nvme-cli's flags, as an alternative to a URI. */
public final class AddressOptions {
    @Option(
            names = {"-t", "--transport"},
            paramLabel = "TYPE",
            description = "In place of a URI: the transport, rdma or tcp.")
    public @Nullable String transport;

    @Option(
            names = {"-a", "--traddr"},
            paramLabel = "HOST",
            description = "In place of a URI: the target's IP address or host name.")
    @Nullable
    String host;

    @Option(
            names = {"-s", "--trsvcid"},
            paramLabel = "PORT",
            description = "In place of a URI: the target's port. The default is 4420.")
    public @Nullable Integer port;

    public boolean given() {
        return transport != null || host != null || port != null;
    }

    Endpoint endpoint() {
        if (transport == null || host == null) {
            throw new IllegalArgumentException("an address in flags needs both --transport and --traddr");
        }
        TransportType type = switch (transport.toLowerCase(Locale.ROOT)) {
            case "rdma" -> TransportType.RDMA;
            case "tcp" -> TransportType.TCP;
            default ->
                throw new IllegalArgumentException(
                        "there is no transport " + Text.quote(transport) + ": choose rdma or tcp");
        };
        String bare = host.startsWith("[") && host.endsWith("]") ? host.substring(1, host.length() - 1) : host;
        if (!bare.matches("[\\w.-]+|[\\p{XDigit}.]*:[\\p{XDigit}.]*:[\\p{XDigit}:.]*(%[\\w.-]+)?")) {
            throw new IllegalArgumentException("--traddr " + Text.quote(host)
                    + " is neither an IP address nor a host name; a port goes in --trsvcid");
        }
        if (port != null && (port < 0 || port > 0xFFFF)) {
            throw new IllegalArgumentException("--trsvcid must be a port from 0 to 65535, not " + port);
        }
        return new Endpoint(type, bare, port == null ? Endpoint.DEFAULT_PORT : port);
    }

    public URI uri(@Nullable String nqn, int nsid) {
        return NvmeUri.parse(new NvmeUri(endpoint(), nqn, nsid).toString()).toUri();
    }
}
