package io.nvmf4j.interop.lab;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;

/** Locates the source tree, which has the same path in the guest. */
public final class Checkout {
    private Checkout() {}

    public static Path root() {
        try {
            // Maven sets the property. An IDE does not, but runs tests in the module's directory.
            return Path.of(System.getProperty("nvmf4j.checkout", "..")).toRealPath();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
