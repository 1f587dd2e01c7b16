package io.nvmf4j.cli.io;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Libc;
import java.lang.System.Logger.Level;
import java.lang.foreign.FunctionDescriptor;
import java.lang.reflect.Proxy;

/** Hears signals. The JDK's only way is sun.misc.Signal, which is called by name because javac warns of every use. */
final class Signals {
    private static final int SIGHUP = 1;
    private static final long SIG_DFL = 0;

    private Signals() {}

    /** The action runs on a new thread each time. */
    static void onHangup(Runnable action) {
        try {
            if (!handle("HUP", action)) {
                stopIgnoring();
                handle("HUP", action);
            }
        } catch (ReflectiveOperationException e) {
            System.getLogger(Signals.class.getName())
                    .log(Level.WARNING, "this JVM cannot hear SIGHUP, so use 'nvmf4j reload'", e);
        }
    }

    /** Runs the action for SIGTERM and SIGINT in place of the JVM's shutdown, if the JVM allows that. */
    static void onStop(Runnable action) {
        try {
            handle("TERM", action);
            handle("INT", action);
        } catch (ReflectiveOperationException e) {
            System.getLogger(Signals.class.getName()).log(Level.DEBUG, "this JVM keeps SIGTERM to itself", e);
        }
    }

    /** False if the signal is ignored, and stays so. */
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

    /** The JVM installs no handler for a signal that is ignored, as it is under nohup. */
    private static void stopIgnoring() {
        try {
            long _ = (long) Libc.link("signal", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG))
                    .invokeExact(SIGHUP, SIG_DFL);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
