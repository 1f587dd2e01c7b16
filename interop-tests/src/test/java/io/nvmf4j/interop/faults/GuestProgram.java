package io.nvmf4j.interop.faults;

import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.Programs;
import io.nvmf4j.interop.lab.Shell;

/**
 * A {@link HostProgram} and a {@link TargetProgram} in the guest. They share a JVM, because JVMs start slowly there. It
 * lasts as long as its lab, and runs at low priority so that its load does not slow the test's scripts. The test's
 * thread owns it.
 */
final class GuestProgram {
    final GuestProcess process;

    private final Lab lab;
    private int requests;

    static final class Main {
        private Main() {}

        public static void main(String[] arguments) {
            HostProgram host = new HostProgram();
            TargetProgram target = new TargetProgram();
            LineProtocol.serve((verb, words) ->
                    verb.equals("serve") || verb.equals("stop") ? target.run(verb, words) : host.run(verb, words));
        }
    }

    GuestProgram(Lab lab) {
        this(lab, Main.class);
    }

    /** Runs another program that speaks {@link LineProtocol}. */
    GuestProgram(Lab lab, Class<?> main) {
        this.lab = lab;
        lab.output("mkfifo requests");
        // The FIFO is opened for writing too, so that the input does not end after each request.
        this.process = lab.start("exec nice " + Programs.script(main) + " <> requests");
    }

    String ask(Object... words) {
        String prefix = LineProtocol.answerPrefix(++requests);
        lab.output("echo " + Shell.quote(LineProtocol.line(words)) + " > requests");
        return process.awaitLine("^" + prefix).substring(prefix.length());
    }
}
