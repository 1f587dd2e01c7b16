package io.nvmf4j.core.os;

import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.util.Optional;

/** Finds native libraries for the generated bindings. Thread-safe. */
public final class Libraries {
    private Libraries() {}

    /** Looks in the first of these libraries that loads. If none does, it finds nothing. */
    public static SymbolLookup lookup(String... sonames) {
        return symbol -> {
            for (String soname : sonames) {
                try {
                    return SymbolLookup.libraryLookup(soname, Arena.global()).find(symbol);
                } catch (IllegalArgumentException missing) {
                    // Distributions differ in the name, so try the next.
                }
            }
            return Optional.empty();
        };
    }
}
