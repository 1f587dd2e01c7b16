package io.nvmf4j.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * Runs shell commands here or on another machine.
 *
 * @param shell a command line that takes a script as its last argument
 */
record Shell(List<String> shell) {
    private static final int LIMIT_SECONDS = 1800;

    /** Each command runs in a process group of its own, which Ctrl-C does not reach. */
    private static final Set<Process> AWAITED = ConcurrentHashMap.newKeySet();

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> AWAITED.forEach(Process::destroy)));
    }

    /** In a session of its own, so that after Ctrl-C it is still there to show whether a target needs ending. */
    static Shell bySsh(String destination) {
        return new Shell(List.of("setsid", "ssh", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR", destination));
    }

    static String quote(Object word) {
        return "'" + word.toString().replace("'", "'\\''") + "'";
    }

    /** Starts a script whose standard error joins its output. */
    Process start(String script) throws IOException {
        return new ProcessBuilder(
                        Stream.concat(shell.stream(), Stream.of(script)).toList())
                .redirectErrorStream(true)
                .start();
    }

    /** Returns the output of a script that must succeed. */
    String run(String script) throws IOException {
        Process process = start("exec timeout " + LIMIT_SECONDS + " sh -c " + quote(script));
        AWAITED.add(process);
        process.getOutputStream().close();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        int status = process.onExit().join().exitValue();
        AWAITED.remove(process);
        if (status != 0) {
            throw new IOException(script + " failed:\n" + output);
        }
        return output;
    }
}
