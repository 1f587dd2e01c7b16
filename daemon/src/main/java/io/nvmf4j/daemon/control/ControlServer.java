package io.nvmf4j.daemon.control;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.control.ControlReply.Status;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.System.Logger.Level;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import jdk.net.ExtendedSocketOptions;

/**
 * The control socket, which only its owner and root may use. A client sends the words of a request and shuts down its
 * output. The answer is lines that start with "out " or "err ", and then "exit " and a status.
 *
 * <p>Each complete request runs on its own platform thread, so a slow reload does not delay a status.
 */
public final class ControlServer implements Closeable {
    private static final System.Logger LOG = System.getLogger(ControlServer.class.getName());
    private static final int MAX_REQUEST_BYTES = 256;
    private static final int MAX_WAITING_CLIENTS = 64;
    private static final int BACKLOG = 1024;
    private static final Duration CLIENT_TIMEOUT = Duration.ofSeconds(10);
    private static final int FILE_TYPE = 0xF000;
    private static final int SOCKET = 0xC000;

    private final Path path;
    private final ServerSocketChannel channel;
    private final UserPrincipal owner;
    private final ClientThreads clients = new ClientThreads(MAX_WAITING_CLIENTS, CLIENT_TIMEOUT);

    private ControlServer(Path path, ServerSocketChannel channel, UserPrincipal owner) {
        this.path = path;
        this.channel = channel;
        this.owner = owner;
    }

    /** Replaces a socket that nobody listens on, but no other file. Clients wait until {@link #start}. */
    public static ControlServer bind(Path path) throws IOException {
        ServerSocketChannel channel = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        try {
            if (Files.exists(path, NOFOLLOW_LINKS)) {
                if (!isSocket(path)) {
                    throw new IOException("a file that is not a socket is there");
                }
                if (ControlClient.isAlive(path)) {
                    throw new IOException("another target is using it");
                }
                Files.delete(path);
            }
            Path directory = path.toAbsolutePath().getParent();
            if (directory != null && !Files.isDirectory(directory)) {
                Files.createDirectories(directory);
            }
            channel.bind(UnixDomainSocketAddress.of(path), BACKLOG);
            Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rw-------"));
            return new ControlServer(path, channel, Files.getOwner(path));
        } catch (IOException e) {
            channel.close();
            throw new IOException(
                    "cannot make the control socket " + Text.quote(path.toString()) + " (" + Failures.describe(e)
                            + "): choose another with --control",
                    e);
        }
    }

    static boolean isSocket(Path path) {
        try {
            return ((Integer) Files.getAttribute(path, "unix:mode", NOFOLLOW_LINKS) & FILE_TYPE) == SOCKET;
        } catch (IOException e) {
            return false;
        }
    }

    public Path path() {
        return path;
    }

    public void start(ControlHandler handler) {
        Thread.ofPlatform().name("nvmf4j-control").daemon().start(() -> {
            while (channel.isOpen()) {
                try {
                    SocketChannel client = channel.accept();
                    clients.execute(() -> serve(client, handler));
                } catch (IOException e) {
                    // The socket was closed, or the process is out of file descriptors for now.
                    LockSupport.parkNanos(Duration.ofMillis(100).toNanos());
                }
            }
        });
    }

    private void serve(SocketChannel client, ControlHandler handler) {
        try (client) {
            // A client could connect before the socket's mode was set, so check its credentials too.
            UserPrincipal user =
                    client.getOption(ExtendedSocketOptions.SO_PEERCRED).user();
            String request = new String(Channels.newInputStream(client).readNBytes(MAX_REQUEST_BYTES), UTF_8).strip();
            if (request.isEmpty() || !(user.equals(owner) || user.getName().equals("root"))) {
                return;
            }
            // Use a platform thread. Storage that hangs in native code would pin a carrier of the virtual threads.
            byte[] reply = clients.work(() -> CompletableFuture.supplyAsync(
                            () -> answer(request, handler), Platform.system().blocking())
                    .join());
            Channels.newOutputStream(client).write(reply);
        } catch (IOException e) {
            LOG.log(Level.DEBUG, "a client of the control socket went away: " + Failures.describe(e));
        }
    }

    private static byte[] answer(String request, ControlHandler handler) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        ByteArrayOutputStream err = new ByteArrayOutputStream();
        PrintStream errors = new PrintStream(err, true, UTF_8);
        Status status = Status.FAILED;
        try {
            status = handler.answer(List.of(request.split(" ", -1)), new PrintStream(out, true, UTF_8), errors);
        } catch (IOException | InterruptedException | RuntimeException | Error e) {
            errors.println("nvmf4j: " + Text.printable(Failures.describe(e)));
        }
        String reply = withPrefix("err ", err) + withPrefix("out ", out) + "exit " + status.ordinal() + "\n";
        return reply.getBytes(UTF_8);
    }

    private static String withPrefix(String prefix, ByteArrayOutputStream text) {
        return text.toString(UTF_8).lines().map(line -> prefix + line + "\n").collect(Collectors.joining());
    }

    @Override
    public void close() throws IOException {
        try (channel) {
            Files.deleteIfExists(path);
        }
    }
}
