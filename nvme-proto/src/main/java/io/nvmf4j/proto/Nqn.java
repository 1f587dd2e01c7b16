package io.nvmf4j.proto;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.UUID;

/** NVMe Qualified Names. Real set-ups use names such as {@code testnqn}, so the dated syntax is not demanded. */
public final class Nqn {
    public static final String DISCOVERY = "nqn.2014-08.org.nvmexpress.discovery";

    /** With the machine's name after it, this names the subsystem of {@code nvmf4j serve} unless another is given. */
    public static final String DEFAULT_PREFIX = "nqn.2026-12.io.nvmf4j:";

    public static final int MAX_BYTES = 223;

    private Nqn() {}

    public static String ofUuid(UUID id) {
        return "nqn.2014-08.org.nvmexpress:uuid:" + id;
    }

    public static boolean isValid(String name) {
        return !name.isEmpty()
                && name.getBytes(UTF_8).length <= MAX_BYTES
                && name.equals(Text.printable(name))
                && name.equals(name.strip());
    }

    /** Returns the name, or throws an {@link IllegalArgumentException} that says what a name must be. */
    public static String require(String name) {
        if (!isValid(name)) {
            throw new IllegalArgumentException(Text.quote(name) + " is not a usable NQN: give 1 to " + MAX_BYTES
                    + " bytes with no control character or outer space, such as nqn.2026-12.org.example:vol");
        }
        return name;
    }
}
