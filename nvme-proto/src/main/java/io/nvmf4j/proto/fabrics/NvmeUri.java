package io.nvmf4j.proto.fabrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.proto.Text;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.util.Arrays;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * An address in libnvme's scheme: {@code nvme+rdma://HOST[:PORT]/NQN[?nsid=N]}.
 *
 * @param nqn null when the address names a listener or a discovery service
 * @param nsid 0 when none is named
 */
public record NvmeUri(Endpoint endpoint, @Nullable String nqn, int nsid) {
    private static final Pattern AUTHORITY = Pattern.compile("(?:\\[([^\\]]+)]|([^:\\[\\]@]+))(?::(\\d{1,5}))?");
    private static final Pattern QUERY = Pattern.compile("nsid=(\\d{1,10})");

    /** Throws an {@link IllegalArgumentException} that names the faulty part. */
    public static NvmeUri parse(String text) {
        try {
            return of(new URI(text));
        } catch (URISyntaxException e) {
            throw invalid(text, e.getReason().toLowerCase(Locale.ROOT));
        }
    }

    /** Throws an {@link IllegalArgumentException} that names the faulty part. */
    public static NvmeUri of(URI uri) {
        String text = uri.toString();
        TransportType transport = Arrays.stream(TransportType.values())
                .filter(type -> type.scheme().equalsIgnoreCase(uri.getScheme()))
                .findFirst()
                .orElseThrow(() -> invalid(text, "it must start with nvme+rdma:// or nvme+tcp://"));
        Matcher authority = AUTHORITY.matcher(uri.getRawAuthority() == null ? "" : uri.getRawAuthority());
        if (!authority.matches()) {
            throw invalid(text, "it needs a host, and an IPv6 address goes in brackets");
        }
        String host = authority.group(1) != null ? authority.group(1).replace("%25", "%") : authority.group(2);
        int port = authority.group(3) == null ? Endpoint.DEFAULT_PORT : Integer.parseInt(authority.group(3));
        if (port > 0xFFFF) {
            throw invalid(text, "the port must be at most 65535");
        }
        if (uri.getRawFragment() != null) {
            throw invalid(text, "write a # in an NQN as %23");
        }
        String path = URLDecoder.decode(uri.getRawPath().replace("+", "%2B"), UTF_8);
        String nqn = path.length() <= 1 ? null : Nqn.require(path.substring(1));
        return new NvmeUri(new Endpoint(transport, host, port), nqn, nsid(text, uri.getRawQuery()));
    }

    private static int nsid(String text, @Nullable String query) {
        if (query == null) {
            return 0;
        }
        Matcher matcher = QUERY.matcher(query);
        long nsid = matcher.matches() ? Long.parseLong(matcher.group(1)) : 0;
        if (nsid < 1 || nsid > 0xFFFF_FFFEL) {
            throw invalid(text, "the only parameter is nsid, a number from 1");
        }
        return (int) nsid;
    }

    private static IllegalArgumentException invalid(String text, String reason) {
        return new IllegalArgumentException(Text.quote(text) + " is not an NVMe address: " + reason
                + ". The form is nvme+rdma://HOST[:PORT]/NQN[?nsid=N]");
    }

    public URI toUri() {
        return URI.create(toString());
    }

    @Override
    public String toString() {
        StringBuilder text = new StringBuilder(endpoint.toString());
        if (nqn != null) {
            text.append('/');
            for (byte b : nqn.getBytes(UTF_8)) {
                boolean plain = b > 0 && (Character.isLetterOrDigit(b) || "-._~:@+".indexOf(b) >= 0);
                text.append(plain ? Character.toString(b) : String.format(Locale.ROOT, "%%%02X", b & 0xFF));
            }
        }
        return nsid == 0 ? text.toString() : text + "?nsid=" + Integer.toUnsignedString(nsid);
    }
}
