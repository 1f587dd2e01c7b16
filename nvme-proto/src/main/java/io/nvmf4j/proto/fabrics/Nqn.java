package io.nvmf4j.proto.fabrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.proto.Text;
import java.util.UUID;

/** NVMe Qualified Names (Base 2.2 section 4.7). The syntax is not enforced, as people use names like "testnqn". */
public final class Nqn {
    public static final String DISCOVERY = "nqn.2014-08.org.nvmexpress.discovery";

    /** The default NQN of {@code nvmf4j serve} is this prefix and the machine's name. */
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
