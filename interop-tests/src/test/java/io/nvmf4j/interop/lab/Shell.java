package io.nvmf4j.interop.lab;

import java.time.Duration;

/**
 * Runs Bash scripts in the guest as one user, with {@code set -euo pipefail}. A script starts in the test's scratch
 * directory, has {@code nvmf4j} on its PATH and {@code JAVA_HOME} set, and is killed when the test ends.
 */
public interface Shell {
    /**
     * Long, because emulation on a busy machine is very slow. It is just below JUnit's timeout, whose message has less
     * detail.
     */
    Duration DEADLINE = Duration.ofMinutes(4);

    /** Starts a script in the background. */
    GuestProcess start(String script);

    /** Runs a script to its end, whatever its status. */
    default Result run(String script) {
        return start(script).await();
    }

    /** Runs a script that must succeed, and returns its standard output without the white space around it. */
    default String output(String script) {
        return run(script).orFail().stdout().strip();
    }

    /** Quotes any text as one word of a Bash script. */
    static String quote(Object word) {
        return "'" + word.toString().replace("'", "'\\''") + "'";
    }
}
