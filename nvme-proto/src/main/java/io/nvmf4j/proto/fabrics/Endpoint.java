package io.nvmf4j.proto.fabrics;

import io.nvmf4j.proto.Text;
import java.net.InetAddress;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where a target listens. The host is a name or an IP address, without brackets. */
public record Endpoint(TransportType transport, String host, int port) {
    public static final int DEFAULT_PORT = 4420;

    private static final Pattern ZERO_GROUPS = Pattern.compile("(?:^|:)(0(?::0)+)(?::|$)");

    /**
     * Writes an address as Linux and people do, without a zone. Java spells out every group of an IPv6 address, whereas
     * RFC 5952 puts "::" for the first of the longest runs of zeros.
     */
    public static String hostOf(InetAddress address) {
        String full = address.getHostAddress().replaceFirst("%.*", "");
        String shortest = full;
        int longestRun = 0;
        for (Matcher run = ZERO_GROUPS.matcher(full); run.find(); ) {
            if (run.group(1).length() > longestRun) {
                longestRun = run.group(1).length();
                shortest = full.substring(0, run.start()) + "::" + full.substring(run.end());
            }
        }
        return shortest;
    }

    @Override
    public String toString() {
        String shown = host.contains(":") ? "[" + host.replace("%", "%25") + "]" : host;
        return transport.scheme() + "://" + Text.printable(shown) + ":" + port;
    }
}
