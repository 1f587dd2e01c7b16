package io.nvmf4j.interop.faults;

import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.interop.lab.Shell;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Objects;

/**
 * The program of {@link ForeignKeyTest}: a {@link TargetProgram}, and two peers of that target. One has sent Connect and
 * the other has not.
 */
final class ForeignKeyProgram {
    private static final String NQN = TargetProgram.NQN;

    private final TargetProgram target = new TargetProgram();
    private InetSocketAddress address;
    private NativeRdmaPeer connected;

    public static void main(String[] arguments) {
        LineProtocol.serve(new ForeignKeyProgram()::run);
    }

    private Object run(String verb, List<String> words) throws Exception {
        return switch (verb) {
            case "connect" -> connect(new InetSocketAddress(words.get(0), Integer.parseInt(words.get(1))));
            case "write-with" ->
                writeWith(Integer.parseUnsignedInt(words.get(0), 16), Long.parseUnsignedLong(words.get(1), 16));
            default -> target.run(verb, words);
        };
    }

    private String connect(InetSocketAddress listener) {
        address = listener;
        // Soft iWARP waits 10 s for an answer, and on a busy machine a JVM's first one can take longer.
        connected = Await.atMost(Shell.DEADLINE)
                .ignoreException(IOException.class)
                .until(() -> new NativeRdmaPeer(address), Objects::nonNull);
        return describe(connected.connect(NQN) && connected.readStatus());
    }

    private String writeWith(int key, long remoteAddress) throws IOException {
        NativeRdmaPeer stranger = new NativeRdmaPeer(address);
        stranger.write(key, remoteAddress);
        String before = describe(stranger.connect(NQN));
        connected.write(key, remoteAddress);
        return "before Connect: " + before + ", after Connect: " + describe(connected.readStatus());
    }

    private static String describe(boolean answered) {
        return answered ? "answered" : "disconnected";
    }
}
