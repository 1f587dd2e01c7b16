package io.nvmf4j.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.util.Map;

/** What a command sees of its process, so that tests can supply their own. Thread-safe. */
record Console(PrintStream out, PrintStream err, Map<String, String> environment, StopSignal stop) {
    static Console ofProcess() {
        // JSON is UTF-8 whatever the locale says.
        PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);
        return new Console(out, System.err, System.getenv(), StopSignal.ofProcess());
    }

    /** The variable's value, which is empty if it is not set. */
    String variable(String name) {
        return environment.getOrDefault(name, "");
    }
}
