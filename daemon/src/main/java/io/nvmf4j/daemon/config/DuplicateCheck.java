package io.nvmf4j.daemon.config;

import java.util.HashMap;
import java.util.Map;

/** Reports a name, identifier or storage that appears twice in a file, with both lines. */
final class DuplicateCheck {
    private final Problems problems;
    private final Map<String, String> places = new HashMap<>();

    DuplicateCheck(Problems problems) {
        this.problems = problems;
    }

    void requireUnique(String thing, int line) {
        String other = places.putIfAbsent(thing, "line " + line);
        if (other != null) {
            problems.error(line, thing + " is also on " + other + ": change or remove one");
        }
    }

    void requireUnique(String thing, int line, String owner) {
        String other = places.putIfAbsent(thing, owner + " (line " + line + ")");
        if (other != null) {
            problems.error(line, other + " and " + owner + " have the same " + thing + ": give each its own");
        }
    }
}
