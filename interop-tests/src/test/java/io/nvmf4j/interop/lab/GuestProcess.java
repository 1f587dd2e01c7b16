package io.nvmf4j.interop.lab;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.regex.Pattern;

/** A script that runs in the guest, in a process group of its own. Thread-safe: its state is in the job's files. */
public final class GuestProcess implements AutoCloseable {
    private final Guest guest;
    private final Shell rootShell;
    private final Path job;
    private final String script;

    GuestProcess(Guest guest, Shell rootShell, Path job, String script) {
        this.guest = guest;
        this.rootShell = rootShell;
        this.job = job;
        this.script = script;
    }

    /** Returns the process id in the guest. Bash hands it on to the script's last command, if that is a simple one. */
    public int pid() {
        return guest.await(() -> number(".pid"), Shell.DEADLINE, () -> "the start of " + this);
    }

    public boolean isAlive() {
        return number(".status").isEmpty();
    }

    /** Returns the standard output so far. */
    public String stdout() {
        return read(".out");
    }

    /** Returns the standard error so far. */
    public String stderr() {
        return read(".err");
    }

    /**
     * Returns the first whole line of stdout, or else of stderr, in which the regular expression is found. Waits for
     * one, and fails at once if the script ends without it.
     */
    public String awaitLine(String regex) {
        Pattern pattern = Pattern.compile(regex);
        return guest.await(() -> findLine(pattern), Shell.DEADLINE, () -> "a line matching " + regex + " from " + this);
    }

    private Optional<String> findLine(Pattern pattern) {
        // Checked before the output is read, because the output is complete only once the script has ended.
        boolean ended = !isAlive();
        Optional<String> line = (wholeLines(stdout(), ended) + wholeLines(stderr(), ended))
                .lines()
                .filter(pattern.asPredicate())
                .findFirst();
        if (line.isEmpty() && ended) {
            throw new AssertionError("no line matching " + pattern + " came before " + await());
        }
        return line;
    }

    private static String wholeLines(String text, boolean ended) {
        String whole = text.substring(0, text.lastIndexOf('\n') + 1);
        return ended && whole.length() < text.length() ? text + "\n" : whole;
    }

    /** Sends a signal, such as "TERM", "KILL" or "STOP", to the script's process group. */
    public void signal(String name) {
        rootShell.output("kill -s " + Shell.quote(name) + " -- -" + pid());
    }

    /** Waits for the script to end. */
    public Result await() {
        return await(Shell.DEADLINE);
    }

    public Result await(Duration deadline) {
        int status = guest.await(() -> number(".status"), deadline, () -> "the end of " + this);
        return new Result(script, status, stdout(), stderr());
    }

    /** Kills the script if it still runs, and waits for its end. */
    @Override
    public void close() {
        if (isAlive()) {
            // The status is not checked, because the script may end by itself meanwhile.
            rootShell.run("kill -s KILL -- %d -%<d".formatted(pid()));
            await();
        }
    }

    @Override
    public String toString() {
        return Result.describe(script, stdout(), stderr());
    }

    /** Reads a number that the guest writes. It is complete once its newline is there. */
    private Optional<Integer> number(String suffix) {
        return Optional.of(read(suffix)).filter(text -> text.endsWith("\n")).map(text -> Integer.valueOf(text.strip()));
    }

    private String read(String suffix) {
        return Guest.read(Path.of(job + suffix));
    }
}
