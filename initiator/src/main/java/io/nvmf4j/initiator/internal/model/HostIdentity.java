package io.nvmf4j.initiator.internal.model;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.proto.fabrics.Nqn;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The name and id by which targets know this host. */
public record HostIdentity(String nqn, UUID id) {
    private static final Pattern ENDS_IN_UUID = Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}$");

    /** Fills in what was not given: from nvme-cli's files under {@code root}, else from the machine and the user. */
    public static HostIdentity resolve(@Nullable String givenNqn, @Nullable UUID givenId, Path root, String user) {
        if (givenNqn != null) {
            // Reservations belong to the id, so the hostid file's id is used only with the hostnqn file's NQN.
            return new HostIdentity(givenNqn, givenId != null ? givenId : defaultId(givenNqn, root));
        }
        Optional<UUID> id = Optional.ofNullable(givenId).or(() -> fileId(root));
        String nqn = fileNqn(root).orElseGet(() -> Nqn.ofUuid(id.orElseGet(() -> derive(machine(root) + "/" + user))));
        return new HostIdentity(nqn, id.orElseGet(() -> defaultId(nqn, root)));
    }

    private static UUID defaultId(String nqn, Path root) {
        return fileNqn(root)
                .filter(nqn::equals)
                .flatMap(_ -> fileId(root))
                .or(() -> uuidIn(nqn))
                .orElseGet(() -> derive(nqn));
    }

    private static Optional<String> fileNqn(Path root) {
        return firstLine(root.resolve("etc/nvme/hostnqn")).filter(Nqn::isValid);
    }

    private static Optional<UUID> fileId(Path root) {
        return firstLine(root.resolve("etc/nvme/hostid")).flatMap(HostIdentity::uuidIn);
    }

    private static String machine(Path root) {
        return firstLine(root.resolve("etc/machine-id"))
                .or(() -> firstLine(root.resolve("proc/sys/kernel/hostname")))
                .orElse("");
    }

    /** Hashed, because the machine id is not meant to be seen on a network. */
    private static UUID derive(String text) {
        return UUID.nameUUIDFromBytes(("io.nvmf4j host " + text).getBytes(UTF_8));
    }

    private static Optional<UUID> uuidIn(String text) {
        Matcher matcher = ENDS_IN_UUID.matcher(text);
        return matcher.find()
                ? Optional.of(UUID.fromString(matcher.group())).filter(id -> !id.equals(new UUID(0, 0)))
                : Optional.empty();
    }

    private static Optional<String> firstLine(Path file) {
        try {
            return Files.readAllLines(file).stream()
                    .map(String::strip)
                    .filter(line -> !line.isEmpty())
                    .findFirst();
        } catch (IOException e) {
            return Optional.empty();
        }
    }
}
