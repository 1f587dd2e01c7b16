package io.nvmf4j.daemon.config;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A value in a TOML or JSON file, with its line number. */
sealed interface ConfigNode {
    int line();

    /** A {@code String}, a {@code Long} or a {@code Boolean}. Any other kind of value is kept as its text. */
    record Value(int line, Object value) implements ConfigNode {}

    record Array(int line, List<ConfigNode> elements) implements ConfigNode {
        Array(int line) {
            this(line, new ArrayList<>());
        }
    }

    record Group(int line, Map<String, ConfigNode> members) implements ConfigNode {
        Group(int line) {
            this(line, new LinkedHashMap<>());
        }

        void put(String key, int line, Object value) {
            members.put(key, new Value(line, value));
        }

        /** Appends to the array under this key, and creates the array if it is missing. */
        void add(String key, ConfigNode element) {
            ((Array) members.computeIfAbsent(key, _ -> new Array(element.line())))
                    .elements()
                    .add(element);
        }
    }
}
