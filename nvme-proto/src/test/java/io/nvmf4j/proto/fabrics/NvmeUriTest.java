package io.nvmf4j.proto.fabrics;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NvmeUriTest {
    @Test
    void fillsInDefaults() {
        assertThat(NvmeUri.parse("NVME+RDMA://storage_1/"))
                .isEqualTo(new NvmeUri(new Endpoint(TransportType.RDMA, "storage_1", 4420), null, 0));
        assertThat(NvmeUri.parse("nvme+tcp://[::1]:8009/nqn.2026-12.org.example:a+b?nsid=2"))
                .isEqualTo(new NvmeUri(new Endpoint(TransportType.TCP, "::1", 8009), "nqn.2026-12.org.example:a+b", 2));
    }

    @ParameterizedTest
    @CsvSource({
        "http://host/x, must start with nvme+rdma://",
        "nvme+tcp:x, needs a host",
        "nvme+tcp://::1/x, IPv6 address goes in brackets",
        "nvme+tcp://host:70000, at most 65535",
        "nvme+tcp://host/x?nsid=0, a number from 1",
        "nvme+tcp://host/x?ns=1, the only parameter is nsid",
        "nvme+tcp://host/a%0Ab, a\\u000ab' is not a usable NQN"
    })
    void namesTheFaultyPart(String text, String words) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> NvmeUri.parse(text))
                .withMessageContaining(words);
    }
}
