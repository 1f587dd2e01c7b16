package io.nvmf4j.daemon.control;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.daemon.control.ControlReply.Status;
import io.nvmf4j.daemon.storage.StorageCalls;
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

/** Sends requests to a {@link ControlServer}. */
public final class ControlClient {
    private ControlClient() {}

    /**
     * Returns whether a process listens on the socket. It does not block if that process is stopped and its backlog is
     * full.
     */
    public static boolean isAlive(Path path) {
        try (SocketChannel channel = SocketChannel.open(StandardProtocolFamily.UNIX)) {
            channel.configureBlocking(false);
            channel.connect(UnixDomainSocketAddress.of(path));
            return true;
        } catch (IOException e) {
            return String.valueOf(e.getMessage()).contains("temporarily");
        }
    }

    public static ControlReply ask(Path path, String request, Duration time) throws IOException {
        String name = Text.quote(path.toString());
        CompletableFuture<String> answer = Futures.background(() -> {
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
        Futures.awaitAll(List.of(answer), time);
        if (!answer.isDone()) {
            throw new IOException(
                    "the target at " + name + " did not answer in " + time.toSeconds() + " s: see its log");
        }
        List<String> lines = StorageCalls.result(answer).lines().toList();
        if (lines.isEmpty() || !lines.getLast().matches("exit [0-2]")) {
            throw new IOException(
                    "the target at " + name + " gave no answer: it may be stopping, or be another user's");
        }
        Status status = Status.values()[Integer.parseInt(lines.getLast().substring("exit ".length()))];
        return new ControlReply(status, linesAfter("out ", lines), linesAfter("err ", lines));
    }

    private static List<String> linesAfter(String prefix, List<String> lines) {
        return lines.stream()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()))
                .toList();
    }
}
