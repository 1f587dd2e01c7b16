package io.nvmf4j.interop.linux;

import io.nvmf4j.cli.CommandLoop;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.Programs;
import io.nvmf4j.interop.lab.Result;
import io.nvmf4j.interop.lab.Shell;

/** Runs nvmf4j's commands in one JVM that lasts as long as its lab. The test's thread owns it. */
final class CommandJvm {
    /**
     * Options for host commands that may reach our target, whose first connection in the guest can outlast the default
     * timeouts.
     */
    static final String LONG_TIMEOUTS = " --connect-timeout 120 --keep-alive-tmo 120";

    private final Lab lab;
    private final GuestProcess loop;
    private int count;
    private int stdoutSeen;
    private int stderrSeen;

    CommandJvm(Lab lab) {
        this(lab, lab);
    }

    /** Starts the JVM as this shell's user. */
    CommandJvm(Lab lab, Shell shell) {
        this.lab = lab;
        lab.output("mkfifo -m 666 commands\n" + (shell == lab ? "" : Programs.openClassPath()));
        // The FIFO is opened for writing too, so that the input does not end after each command.
        this.loop = shell.start("exec " + Programs.script(CommandLoop.class) + " <> commands");
    }

    /** Runs a command that must succeed. Spaces separate its words, and its paths must be absolute. */
    Result run(String command) {
        return attempt(command).orFail();
    }

    /** Runs a command that may fail. */
    Result attempt(String command) {
        count++;
        // A write to a FIFO without a reader blocks, so it is skipped if the JVM has ended.
        if (loop.isAlive()) {
            lab.output("echo " + Shell.quote(command) + " > commands");
        }
        String mark = loop.awaitLine("^end " + count + " ") + "\n";
        String stdout = loop.stdout().substring(stdoutSeen);
        String stderr = loop.stderr().substring(stderrSeen);
        stdoutSeen += stdout.length();
        stderrSeen += stderr.length();
        int status = Integer.parseInt(mark.substring(mark.lastIndexOf(' ')).strip());
        return new Result("nvmf4j " + command, status, stdout.replace(mark, ""), stderr);
    }

    GuestProcess process() {
        return loop;
    }
}
