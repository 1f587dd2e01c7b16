package io.nvmf4j.proto.fabrics;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EndpointTest {
    @ParameterizedTest
    @ValueSource(
            strings = {"192.0.2.1", "::", "::1", "1::", "2001:db8::10", "1:0:2:3:4:5:6:7", "1::2:0:0:3:4", "0:0:1::2:3"
            })
    void writesAnAddressInItsCanonicalForm(String canonical) {
        assertThat(Endpoint.hostOf(InetAddress.ofLiteral(canonical))).isEqualTo(canonical);
    }
}
