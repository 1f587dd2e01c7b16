package io.nvmf4j.proto.fabrics;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Golden;
import io.nvmf4j.proto.fabrics.RdmaPrivateData.Request;
import java.util.Arrays;
import java.util.HexFormat;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RdmaPrivateDataTest {
    @ParameterizedTest
    @CsvSource({"admin, 0, 32, 0", "io, 1, 128, 1"})
    void requestsAndAcceptsAreLinuxs(String queue, int queueId, int entries, int controllerId) {
        byte[] asked = Golden.bytes("rdma-cm-request-" + queue);
        Request request = new Request(queueId, entries, entries, controllerId);
        assertThat(Request.fault(asked)).isEmpty();
        assertThat(Request.decode(asked)).isEqualTo(request);
        assertThat(request.encode()).isEqualTo(Arrays.copyOf(asked, 32));

        byte[] accepted = Golden.bytes("rdma-cm-accept-" + queue);
        assertThat(RdmaPrivateData.acceptedEntries(accepted)).hasValue(entries);
        assertThat(RdmaPrivateData.accept(entries)).isEqualTo(Arrays.copyOf(accepted, 32));
    }

    @Test
    void aRejectionIsLinuxs() {
        byte[] rejected = Golden.bytes("rdma-cm-reject");
        assertThat(RdmaPrivateData.rejectStatus(rejected)).hasValue(RdmaPrivateData.INVALID_SEND_QUEUE_SIZE);
        assertThat(RdmaPrivateData.reject(RdmaPrivateData.INVALID_SEND_QUEUE_SIZE))
                .isEqualTo(Arrays.copyOf(rejected, 4));
    }

    @Property(tries = 200, seed = "4420")
    void aRequestSurvivesAnyPadding(
            @ForAll @IntRange(max = 0xFFFF) int queueId,
            @ForAll @IntRange(min = 2, max = 0xFFFF) int entries,
            @ForAll @IntRange(max = 0xFFFF) int controllerId,
            @ForAll @IntRange(min = 32, max = 255) int lengthBytes) {
        Request request = new Request(queueId, entries, entries, controllerId);
        byte[] padded = Arrays.copyOf(request.encode(), lengthBytes);
        assertThat(Request.fault(padded)).isEmpty();
        assertThat(Request.decode(padded)).isEqualTo(request);
    }

    @Test
    void aBadRequestGetsItsOwnStatus() {
        byte[] good = new Request(1, 128, 128, 1).encode();
        assertThat(Request.fault(Arrays.copyOf(good, 31))).hasValue(RdmaPrivateData.INVALID_LENGTH);
        good[1] = 1;
        assertThat(Request.fault(good)).hasValue(RdmaPrivateData.INVALID_FORMAT);
        assertThat(Request.fault(new Request(1, 1, 1, 1).encode())).hasValue(RdmaPrivateData.INVALID_SEND_QUEUE_SIZE);
        assertThat(Request.fault(new Request(1, 126, 128, 1).encode()))
                .hasValue(RdmaPrivateData.INVALID_RECEIVE_QUEUE_SIZE);
        assertThat(Request.fault(new Request(1, 127, 128, 1).encode())).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "000006", "00000000", "01000600"})
    void anAnswerThatIsShortEmptyOrOfAnotherFormatSaysNothing(String hex) {
        byte[] bytes = HexFormat.of().parseHex(hex);
        assertThat(RdmaPrivateData.rejectStatus(bytes)).isEmpty();
        assertThat(RdmaPrivateData.acceptedEntries(bytes)).isEmpty();
    }
}
