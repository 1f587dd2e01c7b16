package io.nvmf4j.proto;

/** Where a target listens. The host is a name or an IP address, without brackets. */
public record Endpoint(TransportType transport, String host, int port) {
    public static final int DEFAULT_PORT = 4420;

    @Override
    public String toString() {
        String shown = host.contains(":") ? "[" + host.replace("%", "%25") + "]" : host;
        return transport.scheme() + "://" + Text.printable(shown) + ":" + port;
    }
}
