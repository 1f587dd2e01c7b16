package io.nvmf4j.initiator;

import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.URI;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Parses the forms in which a device's address may be written. Thread-safe. It resolves no host name. */
public final class Addresses {
    private static final List<String> KEYS = List.of("trtype", "adrfam", "traddr", "trsvcid", "subnqn", "ns");
    private static final Pattern TRANSPORT_ID = Pattern.compile("(?i)(^|\\s)(trtype|traddr)[:=]");
    private static final Pattern PAIR = Pattern.compile("([^:=]+)[:=](.+)");

    private Addresses() {}

    /**
     * Takes a URI, or SPDK's transport id: {@code trtype:RDMA adrfam:IPv4 traddr:HOST trsvcid:4420 subnqn:NQN ns:1}.
     *
     * @throws IllegalArgumentException naming the faulty part
     */
    public static URI parse(String text) {
        String address = text.strip();
        return (TRANSPORT_ID.matcher(address).find() ? transportId(address) : NvmeUri.parse(address)).toUri();
    }

    private static NvmeUri transportId(String text) {
        Map<String, String> values = pairs(text);
        TransportType transport = Arrays.stream(TransportType.values())
                .filter(type -> type.label().equalsIgnoreCase(values.get("trtype")))
                .findFirst()
                .orElseThrow(() -> invalid(text, "trtype must be RDMA or TCP"));
        if (!values.getOrDefault("adrfam", "ipv4").matches("(?i)ipv[46]")) {
            throw invalid(text, "adrfam must be IPv4 or IPv6");
        }
        String host = values.getOrDefault("traddr", "").replaceFirst("^\\[(.*)]$", "$1");
        if (!host.matches("[\\w.:%-]+")) {
            throw invalid(text, "traddr must be a host name or an IP address");
        }
        int port = (int) number(text, values, "trsvcid", Endpoint.DEFAULT_PORT, 0xFFFF);
        int nsid = (int) number(text, values, "ns", 0, 0xFFFF_FFFEL);
        String nqn = values.get("subnqn");
        return new NvmeUri(new Endpoint(transport, host, port), nqn == null ? null : Nqn.require(nqn), nsid);
    }

    private static Map<String, String> pairs(String text) {
        Map<String, String> values = new HashMap<>();
        for (String word : text.split("\\s+", -1)) {
            Matcher pair = PAIR.matcher(word);
            if (!pair.matches()) {
                throw invalid(text, Text.quote(word) + " is not KEY:VALUE");
            }
            String key = pair.group(1).toLowerCase(Locale.ROOT);
            if (!KEYS.contains(key)) {
                throw invalid(text, Text.quote(key) + " is not one of " + String.join(", ", KEYS));
            }
            if (values.put(key, pair.group(2)) != null) {
                throw invalid(text, key + " is given twice");
            }
        }
        return values;
    }

    private static long number(String text, Map<String, String> values, String key, long absent, long most) {
        String value = values.get(key);
        if (value == null) {
            return absent;
        }
        long number = value.matches("\\d{1,10}") ? Long.parseLong(value) : 0;
        if (number < 1 || number > most) {
            throw invalid(text, key + " must be a number from 1 to " + most);
        }
        return number;
    }

    private static IllegalArgumentException invalid(String text, String reason) {
        return new IllegalArgumentException(Text.quote(text) + " is not a transport id: " + reason
                + ". The form is 'trtype:RDMA traddr:HOST trsvcid:4420 subnqn:NQN'");
    }
}
