package io.nvmf4j.initiator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AddressesTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            nvme+tcp://host/nqn.a                                                | nvme+tcp://host:4420/nqn.a
            trtype:RDMA adrfam:IPv4 traddr:192.0.2.1 trsvcid:4421 subnqn:nqn.a:b | nvme+rdma://192.0.2.1:4421/nqn.a:b
            TRADDR=::1   TrType=tcp ns=3 subnqn=nqn.a=b                          | nvme+tcp://[::1]:4420/nqn.a%3Db?nsid=3
            trtype:tcp traddr:[2001:db8::1]                                      | nvme+tcp://[2001:db8::1]:4420
            """)
    void readsUrisAndTransportIds(String text, String uri) {
        assertThat(Addresses.parse(text)).hasToString(uri);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            trtype:PCIe traddr:0000:04:00.0     | trtype must be RDMA or TCP
            trtype:tcp                          | traddr must be
            trtype:tcp traddr:a/b               | traddr must be
            trtype:tcp traddr:a trsvcid:70000   | trsvcid must be a number from 1 to 65535
            trtype:tcp traddr:a traddr:b        | traddr is given twice
            trtype:tcp traddr:a adrfam:ib       | adrfam must be
            trtype:tcp traddr:a colour:red      | is not one of trtype
            trtype:tcp traddr:a stray           | is not KEY:VALUE
            http://host                         | must start with nvme+rdma://
            """)
    void namesTheFaultyPart(String text, String reason) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Addresses.parse(text))
                .withMessageContaining(reason);
    }
}
