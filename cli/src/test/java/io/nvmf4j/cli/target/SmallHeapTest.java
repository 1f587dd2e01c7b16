package io.nvmf4j.cli.target;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Main;
import io.nvmf4j.cli.Running;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.fabrics.TcpPdu;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.Socket;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The command's own JVM flags, on a machine of 512 MiB. */
class SmallHeapTest {
    private static final int HOSTS = 24;
    private static final int QUEUES = 64;

    @TempDir
    Path directory;

    private final List<Socket> sockets = new ArrayList<>();
    private Process process;
    private URI target;

    /** Runs out of heap, and carries on as a reactor would. */
    static final class Hog {
        private Hog() {}

        static void main() {
            try {
                System.out.println(new byte[200 << 20].length);
            } catch (OutOfMemoryError _) {
                System.out.println("carried on");
            }
        }
    }

    private void start(Class<?> main, String... args) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "@src/main/jvm.options",
                "-XX:MaxRAM=512m",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
        command.addAll(List.of(args));
        ProcessBuilder builder = new ProcessBuilder(command);
        builder.environment().remove("NOTIFY_SOCKET");
        builder.environment().put("RUNTIME_DIRECTORY", directory.toString());
        builder.environment().put("XDG_STATE_HOME", directory.toString());
        process = builder.redirectError(directory.resolve("log").toFile()).start();
    }

    @AfterEach
    void stop() throws IOException {
        process.destroyForcibly();
        for (Socket socket : sockets) {
            socket.close();
        }
    }

    @Test
    void aFullHeapEndsTheProcess() throws Exception {
        start(Hog.class);

        assertThat(process.inputReader().readLine()).isNull();
        assertThat(process.waitFor()).isEqualTo(3);
        assertThat(directory.resolve("log")).content().contains("OutOfMemoryError");
    }

    @Test
    void everyQueueThatIsAdmittedFitsAndTheNextIsRefused() throws Exception {
        start(Main.class, "serve", "null:1M", "--listen", "nvme+tcp://127.0.0.1:0");
        target = URI.create(process.inputReader().readLine().split(" ", -1)[1]);

        int hosts = 0;
        while (connectHost("host" + hosts)) {
            hosts++;
        }

        assertThat(hosts).isGreaterThanOrEqualTo(HOSTS);
        assertThat(send(sockets.getFirst(), new Command().reset(Opcode.KEEP_ALIVE, 0), new byte[0])
                        .status())
                .isZero();
        Running.until(() -> Files.readString(directory.resolve("log"))
                .matches("(?s).*refused 127.0.0.1 .*a heap of [\\d.]+ MiB allows no more.*-Xmx.*"));
    }

    /** Connects every queue that it is granted, at the greatest depth. Returns false if the host is refused. */
    private boolean connectHost(String name) throws IOException {
        Completion connected = connect(name, ConnectData.ANY_CONTROLLER, 0, Fabrics.ADMIN_QUEUE_ENTRIES);
        if (Status.code(connected.status()) == Status.CONNECT_CONTROLLER_BUSY) {
            return false;
        }
        Socket admin = sockets.getLast();
        long capabilities = ask(admin, Fabrics.propertyGet(new Command(), Property.CAP));
        ask(admin, Fabrics.propertySet(new Command(), Property.CC, Property.CC_ENTRY_SIZES | Property.CC_ENABLE));
        int granted = Admin.decodeQueueCount((int)
                ask(admin, Admin.setFeature(new Command(), Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(QUEUES))));
        for (int queueId = 1; queueId <= granted; queueId++) {
            int entries = (int) (capabilities & 0xFFFF) + 1;
            assertThat(connect(name, (int) connected.result(), queueId, entries).status())
                    .isZero();
        }
        return true;
    }

    private Completion connect(String name, int controllerId, int queueId, int entries) throws IOException {
        Socket socket = new Socket(target.getHost(), target.getPort());
        sockets.add(socket);
        socket.getOutputStream().write(pdu(TcpPdu.IC_REQUEST, TcpPdu.IC_BYTES, new byte[0]));
        assertThat(socket.getInputStream().readNBytes(TcpPdu.IC_BYTES)).hasSize(TcpPdu.IC_BYTES);
        byte[] data = new byte[ConnectData.BYTES];
        new ConnectData(new UUID(1, 1), controllerId, target.getPath().split("/", -1)[1], name)
                .writeTo(MemorySegment.ofArray(data));
        return send(socket, Fabrics.connect(new Command(), queueId, entries, 0, true), data);
    }

    private static long ask(Socket socket, Command command) throws IOException {
        Completion answer = send(socket, command, new byte[0]);
        assertThat(answer.status()).isZero();
        return answer.result();
    }

    private static Completion send(Socket socket, Command command, byte[] data) throws IOException {
        byte[] capsule = pdu(TcpPdu.COMMAND, TcpPdu.COMMAND_BYTES, data);
        command.sgl(Sgl.IN_CAPSULE, data.length).writeTo(MemorySegment.ofArray(capsule), TcpPdu.COMMON_BYTES);
        socket.getOutputStream().write(capsule);
        byte[] response = socket.getInputStream().readNBytes(TcpPdu.COMMON_BYTES + Completion.BYTES);
        return new Completion().readFrom(MemorySegment.ofArray(response), TcpPdu.COMMON_BYTES);
    }

    private static byte[] pdu(int type, int headerBytes, byte[] data) {
        byte[] pdu = new byte[headerBytes + data.length];
        ByteBuffer.wrap(pdu)
                .order(ByteOrder.LITTLE_ENDIAN)
                .put(0, (byte) type)
                .put(2, (byte) headerBytes)
                .put(3, (byte) (data.length == 0 ? 0 : headerBytes))
                .putInt(4, pdu.length)
                .put(headerBytes, data);
        return pdu;
    }
}
