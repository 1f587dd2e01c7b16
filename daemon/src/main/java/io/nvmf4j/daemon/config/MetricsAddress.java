package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.Text;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where the Prometheus endpoint listens. The host is a name or an IP address, without brackets. */
public record MetricsAddress(String host, int port) {
    private static final Pattern FORM = Pattern.compile("(?:\\[([^\\]]+)]|([\\w.-]+)):(\\d{1,5})");

    public static MetricsAddress parse(String text) {
        Matcher form = FORM.matcher(text);
        if (!form.matches() || Integer.parseInt(form.group(3)) > 0xFFFF) {
            throw new IllegalArgumentException("the metrics address " + Text.quote(text)
                    + " is not HOST:PORT: give one such as 127.0.0.1:9420, or 0.0.0.0:9420 for every interface");
        }
        return new MetricsAddress(form.group(form.group(1) != null ? 1 : 2), Integer.parseInt(form.group(3)));
    }

    @Override
    public String toString() {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
}
