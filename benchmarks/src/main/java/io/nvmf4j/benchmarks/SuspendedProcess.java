package io.nvmf4j.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.Writer;

/** A process that SIGSTOP suspends between its runs, so that it takes no processor time from the other contenders. */
final class SuspendedProcess implements AutoCloseable {
    /** A measurement, which may fail. */
    interface Run<T> {
        T run() throws IOException;
    }

    private static final String PID_MARK = "started-as-";

    final String pid;
    final BufferedReader output;
    final Writer input;
    private final Shell shell;
    private final String command;
    private final Process process;
    private final Thread cleanUp = new Thread(this::kill);
    private int depth;

    /** It runs until the end of the first {@link #whileRunning}. */
    SuspendedProcess(Shell shell, String command) throws IOException {
        this.shell = shell;
        this.command = command;
        process = shell.start("echo " + PID_MARK + "$$; exec " + command);
        output = process.inputReader(UTF_8);
        input = process.outputWriter(UTF_8);
        // A login banner may come first.
        pid = readThrough(PID_MARK).replaceFirst("(?s).*" + PID_MARK + "(\\d+)\\s*", "$1");
        Runtime.getRuntime().addShutdownHook(cleanUp);
    }

    /** Lets it run for the length of a measurement. Calls may nest. */
    <T> T whileRunning(Run<T> measurement) throws IOException {
        signal("CONT");
        depth++;
        try {
            return measurement.run();
        } finally {
            if (--depth == 0 && process.isAlive()) {
                signal("STOP");
            }
        }
    }

    /** Its output, up to the end of the line that has this text. */
    String readThrough(String text) throws IOException {
        StringBuilder seen = new StringBuilder();
        while (seen.indexOf(text) < 0) {
            String line = output.readLine();
            if (line == null) {
                process.onExit().join();
                throw new IOException(command + " ended:\n" + seen);
            }
            seen.append(line).append('\n');
        }
        return seen.toString();
    }

    @Override
    public void close() {
        Runtime.getRuntime().removeShutdownHook(cleanUp);
        kill();
        process.onExit().join();
    }

    private void signal(String name) throws IOException {
        if (shell.start("kill -" + name + " " + pid).onExit().join().exitValue() != 0) {
            throw new IOException(command + " has ended");
        }
    }

    private void kill() {
        try {
            if (process.isAlive()) {
                signal("KILL");
            }
        } catch (IOException e) {
            System.err.println("cannot end process " + pid + ": " + e.getMessage());
        }
    }
}
