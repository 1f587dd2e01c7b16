package io.nvmf4j.core.reactor;

/** Runs a reactor on a daemon thread until it is stopped, and then closes it. */
public final class ReactorThread {
    private ReactorThread() {}

    /** With {@code spins} false the thread sleeps as soon as it has nothing to do, which suits the control path. */
    public static Thread start(Reactor reactor, boolean spins) {
        return Thread.ofPlatform().name(reactor.name()).daemon().start(() -> {
            Spinner spinner = new Spinner();
            while (!reactor.isStopping()) {
                step(reactor, spinner, spins);
            }
            reactor.close();
        });
    }

    private static void step(Reactor reactor, Spinner spinner, boolean spins) {
        if (reactor.turn() > 0) {
            spinner.onWork();
        } else if (!spins || !spinner.spin(reactor.nowNanos())) {
            reactor.sleep(Long.MAX_VALUE);
            spinner.onWork();
        }
    }
}
