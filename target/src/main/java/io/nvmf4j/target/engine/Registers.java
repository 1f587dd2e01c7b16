package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.proto.Property;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A controller's CC and CSTS, through which a host enables it, resets it and shuts it down. The control reactor owns it. */
final class Registers {
    private final Controller controller;
    private int configuration;
    private int status;

    /** The drain and flush that cover every I/O queue so far, once a shutdown has asked for them. */
    private @Nullable CompletableFuture<Void> shutdown;

    Registers(Controller controller) {
        this.controller = controller;
    }

    /** CC. */
    int configuration() {
        return configuration;
    }

    /** CSTS. */
    int status() {
        return status;
    }

    boolean isReady() {
        return status == Property.CSTS_READY && (configuration & Property.CC_ENABLE) != 0;
    }

    boolean isShutDown() {
        return (status & Property.CSTS_SHUTDOWN_MASK) == Property.CSTS_SHUTDOWN_COMPLETE;
    }

    /** No earlier shutdown covers what a new I/O queue writes. */
    void onQueueAttached() {
        shutdown = null;
    }

    void configure(int value) {
        int before = configuration;
        configuration = value;
        if ((value & ~before & Property.CC_ENABLE) != 0) {
            enable();
        } else if ((before & ~value & Property.CC_ENABLE) != 0) {
            reset();
        }
        if ((value & Property.CC_SHUTDOWN_MASK) != 0 && (before & Property.CC_SHUTDOWN_MASK) == 0) {
            shutDown();
        }
    }

    private void enable() {
        boolean sizesFit = controller.subsystem.isDiscovery()
                || (configuration & Property.CC_ENTRY_SIZES_MASK) == Property.CC_ENTRY_SIZES;
        boolean resetIsOver = (status & Property.CSTS_READY) == 0;
        status = sizesFit && resetIsOver && (configuration & Property.CC_MODE_MASK) == 0
                ? Property.CSTS_READY
                : status | Property.CSTS_FATAL;
    }

    /** RDY clears only after the last command has ended, so that a host may take it as a fence. */
    private void reset() {
        controller.events.reset();
        controller.features.reset();
        Futures.always(controller.endIoQueues("the controller was reset"), controller.port.control(), () -> {
            if ((configuration & Property.CC_ENABLE) == 0) {
                status = 0;
                controller.revokeQueues();
            }
        });
    }

    private void shutDown() {
        status = status & ~Property.CSTS_SHUTDOWN_MASK | Property.CSTS_SHUTDOWN_RUNNING;
        if (shutdown != null) {
            reportShutdown();
            return;
        }
        shutdown = controller
                .endIoQueues("the controller was shut down")
                .thenComposeAsync(_ -> controller.flush(), controller.port.control());
        Futures.always(shutdown, controller.port.control(), this::reportShutdown);
    }

    /** An earlier shutdown that ends late says nothing of the writes since. */
    private void reportShutdown() {
        if (shutdown != null
                && shutdown.isDone()
                && (status & Property.CSTS_SHUTDOWN_MASK) == Property.CSTS_SHUTDOWN_RUNNING) {
            status ^= Property.CSTS_SHUTDOWN_RUNNING | Property.CSTS_SHUTDOWN_COMPLETE;
            status |= shutdown.isCompletedExceptionally() ? Property.CSTS_FATAL : 0;
        }
    }
}
