package io.nvmf4j.core.os;

import io.nvmf4j.proto.Text;

/**
 * The processors whose Linux ABI nvmf4j knows. On another, a flag or a structure could mean something else, and a write
 * could go astray. This class makes no native call.
 */
public enum Architecture {
    X86_64,
    AARCH64;

    /** Throws {@link UnsupportedOperationException} if this JVM runs on any other processor. */
    public static void requireKnown() {
        var _ = current();
    }

    private static Architecture current() {
        String name = System.getProperty("os.arch");
        return switch (name) {
            case "amd64", "x86_64" -> X86_64;
            case "aarch64" -> AARCH64;
            default ->
                throw new UnsupportedOperationException("nvmf4j does not know the system calls of " + Text.quote(name)
                        + " processors: run it on x86-64 or aarch64, with a 64-bit JDK");
        };
    }

    /** Chooses between the values that a constant has on each. */
    public static int select(int onX8664, int onAarch64) {
        return switch (current()) {
            case X86_64 -> onX8664;
            case AARCH64 -> onAarch64;
        };
    }
}
