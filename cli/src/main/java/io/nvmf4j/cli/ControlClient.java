package io.nvmf4j.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Asks a running target through its {@link ControlServer}. The main thread owns it. */
final class ControlClient {
    @Option(
            names = "--control",
            order = 10,
            paramLabel = "SOCKET",
            description = "The target's control socket. It is needed if several targets run, or if the target was given"
                    + " one outside /run/nvmf4j and $XDG_RUNTIME_DIR/nvmf4j.")
    private @Nullable Path socket;

    /** It does not wait for a target that is stopped and has its backlog full. */
    static boolean isAlive(Path path) {
        try (SocketChannel channel = SocketChannel.open(StandardProtocolFamily.UNIX)) {
            channel.configureBlocking(false);
            channel.connect(UnixDomainSocketAddress.of(path));
            return true;
        } catch (IOException e) {
            return String.valueOf(e.getMessage()).contains("temporarily");
        }
    }

    /** Prints the answer after the prefix, and returns its exit status. */
    int ask(Console console, String request, Duration time, String prefix) throws IOException {
        if (socket == null) {
            socket = ControlPaths.find(console);
        }
        Path path = socket;
        String name = Text.quote(path.toString());
        CompletableFuture<String> answer = Background.call(() -> {
            try (SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of(path))) {
                Channels.newOutputStream(channel).write(request.getBytes(UTF_8));
                channel.shutdownOutput();
                return new String(Channels.newInputStream(channel).readAllBytes(), UTF_8);
            } catch (SocketException e) {
                throw new IOException(
                        "cannot reach a target at " + name + " (" + e.getMessage()
                                + "): check that it runs, and that this is its user or root",
                        e);
            }
        });
        Background.await(List.of(answer), time);
        if (!answer.isDone()) {
            throw new IOException(
                    "the target at " + name + " did not answer in " + time.toSeconds() + " s: see its log");
        }
        List<String> lines = Background.result(answer).lines().toList();
        if (lines.isEmpty() || !lines.getLast().matches("exit \\d")) {
            throw new IOException(
                    "the target at " + name + " gave no answer: it may be stopping, or be another user's");
        }
        console.out().print(prefix);
        for (String line : lines.subList(0, lines.size() - 1)) {
            (line.startsWith("out ") ? console.out() : console.err()).println(line.replaceFirst("^(out|err) ", ""));
        }
        return Integer.parseInt(lines.getLast().substring("exit ".length()));
    }
}
