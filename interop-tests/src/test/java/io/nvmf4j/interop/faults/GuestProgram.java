package io.nvmf4j.interop.faults;

import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.Shell;
import io.nvmf4j.interop.linux.Programs;

/**
 * A {@link HostProgram} and a {@link TargetProgram} in the guest, in one JVM because each is slow to start there. It lasts
 * as long as its lab, and runs at low priority so that scripts stay quick under its load. The test's thread owns it.
 */
final class GuestProgram {
    final GuestProcess process;

    private final Lab lab;
    private int orders;

    static final class Main {
        private Main() {}

        public static void main(String[] arguments) {
            HostProgram host = new HostProgram();
            TargetProgram target = new TargetProgram();
            Orders.follow((verb, words) ->
                    verb.equals("serve") || verb.equals("stop") ? target.run(verb, words) : host.run(verb, words));
        }
    }

    GuestProgram(Lab lab) {
        this(lab, Main.class);
    }

    /** Runs another program that follows {@link Orders}. */
    GuestProgram(Lab lab, Class<?> main) {
        this.lab = lab;
        lab.output("mkfifo orders");
        // Opened for writing too, so that the input does not end after each order.
        this.process = lab.start("exec nice " + Programs.script(main) + " <> orders");
    }

    String ask(Object... words) {
        String prefix = Orders.answerPrefix(++orders);
        lab.output("echo " + Shell.quote(Orders.line(words)) + " > orders");
        return process.awaitLine("^" + prefix).substring(prefix.length());
    }
}
