package io.nvmf4j.cli.io;

import io.nvmf4j.core.os.Libc;
import java.lang.System.Logger.Level;
import java.lang.reflect.Proxy;

/**
 * Installs signal handlers. The JDK's only API for that is sun.misc.Signal, which is called by reflection because javac
 * warns of every direct use.
 */
final class Signals {
    private static final int SIGHUP = 1;
    private static final long SIG_DFL = 0;

    private Signals() {}

    /** The action runs on a new thread each time. */
    static void onHangup(Runnable action) {
        try {
            if (!handle("HUP", action)) {
                // The JVM installs no handler for a signal that is ignored, as SIGHUP is under nohup.
                Libc.call("signal", SIGHUP, SIG_DFL);
                handle("HUP", action);
            }
        } catch (ReflectiveOperationException e) {
            System.getLogger(Signals.class.getName())
                    .log(Level.WARNING, "this JVM cannot handle SIGHUP, so use 'nvmf4j reload'", e);
        }
    }

    /** Runs the action for SIGTERM and SIGINT in place of the JVM's shutdown, if the JVM allows that. */
    static void onStop(Runnable action) {
        try {
            handle("TERM", action);
            handle("INT", action);
        } catch (ReflectiveOperationException e) {
            System.getLogger(Signals.class.getName()).log(Level.DEBUG, "this JVM does not let us handle SIGTERM", e);
        }
    }

    /** Returns false, and installs nothing, if the process ignores the signal. */
    private static boolean handle(String name, Runnable action) throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handler = Class.forName("sun.misc.SignalHandler");
        Object which = signal.getConstructor(String.class).newInstance(name);
        Object ours = Proxy.newProxyInstance(handler.getClassLoader(), new Class<?>[] {handler}, (_, method, _) -> {
            if (!method.getName().equals("handle")) {
                throw new UnsupportedOperationException(method.getName());
            }
            action.run();
            return null;
        });
        return signal.getMethod("handle", signal, handler).invoke(null, which, ours)
                != handler.getField("SIG_IGN").get(null);
    }
}
