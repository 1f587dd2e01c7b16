package io.nvmf4j.daemon.control;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The default locations of control sockets. A socket is named after its process id, so two targets never collide. */
public final class ControlPaths {
    private static final Path SYSTEM = Path.of("/run/nvmf4j");
    private static final Pattern OWN_NAME = Pattern.compile("(\\d{1,18})(-\\d+)?\\.sock");
    private static final int WRITABLE_BY_OTHERS = 0b000_010_010;

    private ControlPaths() {}

    /** Returns a free path for this process, and deletes the sockets of targets that were killed. */
    public static Path choose(Map<String, String> environment) throws IOException {
        Path directory = directories(environment).getFirst();
        try {
            create(directory);
        } catch (IOException e) {
            if (!directory.equals(SYSTEM)) {
                throw e;
            }
            directory = create(temporary());
        }
        for (Path socket : socketsIn(directory)) {
            Matcher name = OWN_NAME.matcher(String.valueOf(socket.getFileName()));
            if (name.matches()
                    && ProcessHandle.of(Long.parseLong(name.group(1))).isEmpty()
                    && !ControlClient.isAlive(socket)) {
                Files.deleteIfExists(socket);
            }
        }
        long pid = ProcessHandle.current().pid();
        Path path = directory.resolve(pid + ".sock");
        for (int i = 2; Files.exists(path, NOFOLLOW_LINKS); i++) {
            path = directory.resolve(pid + "-" + i + ".sock");
        }
        return path;
    }

    /** Returns the socket of the running target. It fails unless there is exactly one. */
    public static Path find(Map<String, String> environment) throws IOException {
        List<Path> directories = directories(environment);
        List<Path> alive = new ArrayList<>();
        for (Path directory : directories) {
            if (Files.isReadable(directory) && (!directory.equals(temporary()) || isOurs(directory))) {
                socketsIn(directory).stream().filter(ControlClient::isAlive).forEach(alive::add);
            }
        }
        if (alive.isEmpty()) {
            throw new IOException("no target that this user may control has a socket in " + directories
                    + ": start one, use sudo for a service, or give --control SOCKET");
        }
        if (alive.size() > 1) {
            throw new IllegalArgumentException("several targets are running: give --control with one of " + alive);
        }
        return alive.getFirst();
    }

    /**
     * The directories to search. A new socket goes in the first, which for root is /run/nvmf4j, so that sudo finds it.
     */
    private static List<Path> directories(Map<String, String> environment) throws IOException {
        // systemd joins several directories with colons.
        String service = environment.getOrDefault("RUNTIME_DIRECTORY", "").split(":", -1)[0];
        if (!service.isEmpty()) {
            return List.of(Path.of(service));
        }
        List<Path> directories = new ArrayList<>();
        String xdg = environment.getOrDefault("XDG_RUNTIME_DIR", "");
        if (xdg.startsWith("/")) {
            directories.add(Path.of(xdg, "nvmf4j"));
        }
        directories.add(temporary());
        directories.add(userId() == 0 ? 0 : directories.size(), SYSTEM);
        return List.copyOf(directories);
    }

    private static Path temporary() throws IOException {
        return Path.of("/tmp", "nvmf4j-" + userId());
    }

    private static Path create(Path directory) throws IOException {
        if (!Files.isDirectory(directory)) {
            Files.createDirectories(
                    directory, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        }
        if (directory.equals(temporary()) && !isOurs(directory)) {
            throw new IOException("another user can write to " + directory);
        }
        return directory;
    }

    /** Checks the owner and the mode, because any user could have created a directory in /tmp. */
    private static boolean isOurs(Path directory) throws IOException {
        return Files.getAttribute(directory, "unix:uid", NOFOLLOW_LINKS).equals(userId())
                && ((Integer) Files.getAttribute(directory, "unix:mode", NOFOLLOW_LINKS) & WRITABLE_BY_OTHERS) == 0;
    }

    private static List<Path> socketsIn(Path directory) throws IOException {
        try (Stream<Path> entries = Files.list(directory)) {
            return entries.filter(path -> path.toString().endsWith(".sock") && ControlServer.isSocket(path))
                    .sorted()
                    .toList();
        }
    }

    private static int userId() throws IOException {
        for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
            if (line.startsWith("Uid:")) {
                return Integer.parseUnsignedInt(line.split("\\s+", -1)[2]);
            }
        }
        throw new IOException("/proc/self/status names no user");
    }
}
