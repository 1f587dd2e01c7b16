package io.nvmf4j.cli;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Libc;
import java.lang.System.Logger.Level;
import java.lang.foreign.FunctionDescriptor;
import java.lang.reflect.Proxy;

/** Hears SIGHUP. The JDK's only way is sun.misc.Signal, which is called by name because javac warns of every use. */
final class Hangup {
    private static final int SIGHUP = 1;
    private static final long SIG_DFL = 0;

    private Hangup() {}

    /** The action runs on a new thread each time. */
    static void handle(Runnable action) {
        try {
            Class<?> signal = Class.forName("sun.misc.Signal");
            Class<?> handler = Class.forName("sun.misc.SignalHandler");
            Object hangup = signal.getConstructor(String.class).newInstance("HUP");
            Object ours = Proxy.newProxyInstance(handler.getClassLoader(), new Class<?>[] {handler}, (_, method, _) -> {
                if (!method.getName().equals("handle")) {
                    throw new UnsupportedOperationException(method.getName());
                }
                action.run();
                return null;
            });
            Object before = signal.getMethod("handle", signal, handler).invoke(null, hangup, ours);
            if (before == handler.getField("SIG_IGN").get(null)) {
                stopIgnoring();
                signal.getMethod("handle", signal, handler).invoke(null, hangup, ours);
            }
        } catch (ReflectiveOperationException e) {
            System.getLogger(Hangup.class.getName())
                    .log(Level.WARNING, "this JVM cannot hear SIGHUP, so use 'nvmf4j reload'", e);
        }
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
