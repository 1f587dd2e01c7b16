package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Running;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The Prometheus endpoint answers whatever Prometheus asks for, and whatever its other clients and the hosts do. */
class MetricsServerTest {
    private static final String PROTOBUF =
            "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited";
    private static final String OPEN_METRICS = "application/openmetrics-text";
    private static final String TEXT = "text/plain";

    @TempDir
    Path directory;

    private final List<Socket> sockets = new ArrayList<>();
    private Running target;
    private int port;

    @BeforeEach
    void start() throws Exception {
        target = new Running(directory)
                .write(LISTENER, subsystem("vol"), namespace(1, "mem:1M"))
                .start();
        port = Integer.parseInt(target.server.err().replaceFirst("(?s).*metrics at \\S+:(\\d+)/.*", "$1"));
    }

    @AfterEach
    void stop() throws IOException {
        for (Socket socket : sockets) {
            socket.close();
        }
        target.close();
    }

    @Test
    void protobufInTheQueryGetsTextToo() throws IOException {
        assertThat(get("/metrics?debug=prometheus-protobuf", "*/*")).contains("200 OK", "nvmf4j_healthy");
    }

    @Test
    void everyAcceptGetsAFormatThatIsServed() throws IOException {
        Map<String, String> formats = Map.of(
                PROTOBUF + ";q=0.6," + OPEN_METRICS + ";version=1.0.0;escaping=allow-utf-8;q=0.5,*/*;q=0.1",
                OPEN_METRICS,
                PROTOBUF + ";q=0.7,text/plain;version=0.0.4;q=0.3,*/*;q=0.1",
                TEXT,
                PROTOBUF,
                TEXT,
                "text/plain;version=0.0.4;q=0.3, " + PROTOBUF + ";q=0.2",
                TEXT,
                "text/plain;version=1.0.0;escaping=underscores;q=0.3,*/*;q=0.1",
                TEXT,
                OPEN_METRICS + ";version=0.0.1;q=0.75",
                OPEN_METRICS,
                OPEN_METRICS + ";version=2.0.0;q=0.6," + OPEN_METRICS + ";version=1.0.0;q=0.5",
                OPEN_METRICS,
                "*/*",
                TEXT);
        for (Map.Entry<String, String> format : formats.entrySet()) {
            String response = get("/metrics", format.getKey());
            assertThat(response)
                    .as(format.getKey())
                    .startsWith("HTTP/1.1 200")
                    .containsIgnoringCase("Content-Type: " + format.getValue())
                    .contains("\nnvmf4j_healthy 1.0\n");
            assertThat(response.endsWith("# EOF\n")).isEqualTo(format.getValue().equals(OPEN_METRICS));
        }
        assertThat(get("/-/healthy", "*/*")).startsWith("HTTP/1.1 200");
    }

    @Test
    void halfSentRequestsDoNotBlockAScrapeAndTheOldestAreDropped() throws IOException {
        for (int i = 1; i <= 1000; i++) {
            send(port, "GET /metrics HTTP/1.1\r\nHost: h".getBytes(UTF_8));
            if (i == 10 || i == 1000) {
                assertThat(get("/metrics", "*/*")).contains("nvmf4j_healthy 1.0");
            }
        }
        assertThat(sockets.getFirst().getInputStream().read()).isEqualTo(-1);
    }

    @Test
    void aHostsControlCharactersAreEscapedAndNoTwoHostsShareALabel() throws IOException {
        int listener = Integer.parseInt(target.listener().replaceFirst(".*:", ""));
        connect(listener, "a\u001b[2J\r\u009bb");
        connect(listener, "c\u0007");
        connect(listener, "c\\u0007");
        assertThat(target.scrape())
                .doesNotContainPattern("[\\p{Cc}&&[^\\n]]")
                .contains(
                        "controllers{host=\"a\\\\u001b[2J\\\\u000d\\\\u009bb\"",
                        "controllers{host=\"c\\\\u0007\"",
                        "controllers{host=\"c\\\\u0007 (2)\"");
    }

    /** Sends an ICReq and a Connect by hand, since our own host refuses such a name. */
    private void connect(int listener, String hostNqn) throws IOException {
        ByteBuffer request = ByteBuffer.allocate(128).order(ByteOrder.LITTLE_ENDIAN);
        Socket socket = send(listener, request.put(2, (byte) 128).putInt(4, 128).array());
        socket.getInputStream().readNBytes(128);
        ByteBuffer capsule = ByteBuffer.allocate(72 + 1024).order(ByteOrder.LITTLE_ENDIAN);
        capsule.put(new byte[] {4, 0, 72, 72}).putInt(capsule.capacity());
        capsule.put(new byte[] {0x7F, 0x40, 0, 0, 1}); // A Fabrics command with an SGL, of the type Connect.
        capsule.putInt(8 + 32, 1024).put(8 + 39, (byte) 1).putShort(8 + 44, (short) 31);
        capsule.put(72, (byte) sockets.size()).putShort(72 + 16, (short) 0xFFFF);
        capsule.put(72 + 256, "vol".getBytes(UTF_8)).put(72 + 512, hostNqn.getBytes(UTF_8));
        socket.getOutputStream().write(capsule.array());
        assertThat(socket.getInputStream().readNBytes(24)).as("the status").endsWith(0, 0);
    }

    private String get(String path, String accept) throws IOException {
        String request = "GET " + path + " HTTP/1.0\r\nAccept: " + accept + "\r\n\r\n";
        return new String(send(port, request.getBytes(UTF_8)).getInputStream().readAllBytes(), UTF_8);
    }

    private Socket send(int toPort, byte[] bytes) throws IOException {
        Socket socket = new Socket(InetAddress.getLoopbackAddress(), toPort);
        sockets.add(socket);
        socket.setSoTimeout(30_000);
        socket.getOutputStream().write(bytes);
        return socket;
    }
}
