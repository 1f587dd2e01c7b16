package io.nvmf4j.target.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.proto.fabrics.Property;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The Controller Configuration (CC) and Controller Status (CSTS) properties, through which a host enables, resets and
 * shuts down a controller. The control reactor owns it.
 */
public final class ControllerProperties {
    private final Controller controller;
    private int configuration;
    private int status;

    /** Once a shutdown has begun: the teardown of all I/O queues so far, followed by a flush. */
    private @Nullable CompletableFuture<Void> shutdown;

    ControllerProperties(Controller controller) {
        this.controller = controller;
    }

    /** CC. */
    public int configuration() {
        return configuration;
    }

    /** CSTS. */
    public int status() {
        return status;
    }

    boolean isReady() {
        return status == Property.CSTS_READY && (configuration & Property.CC_ENABLE) != 0;
    }

    boolean isShutDown() {
        return (status & Property.CSTS_SHUTDOWN_MASK) == Property.CSTS_SHUTDOWN_COMPLETE;
    }

    /** An earlier shutdown's flush does not cover the new queue's writes, so the next shutdown must flush again. */
    void onQueueAttached() {
        shutdown = null;
    }

    public void configure(int value) {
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

    /** CSTS.RDY clears only after the last command has ended, so that a host can use a reset as a fence. */
    private void reset() {
        controller.events.reset();
        controller.features.reset();
        Futures.always(controller.endIoQueues("the controller was reset"), controller.control, () -> {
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
                .thenComposeAsync(_ -> controller.flush(), controller.control);
        Futures.always(shutdown, controller.control, this::reportShutdown);
    }

    /** Only the latest shutdown counts, since an earlier one that ends late does not cover the writes since. */
    private void reportShutdown() {
        if (shutdown != null
                && shutdown.isDone()
                && (status & Property.CSTS_SHUTDOWN_MASK) == Property.CSTS_SHUTDOWN_RUNNING) {
            status ^= Property.CSTS_SHUTDOWN_RUNNING | Property.CSTS_SHUTDOWN_COMPLETE;
            status |= shutdown.isCompletedExceptionally() ? Property.CSTS_FATAL : 0;
        }
    }
}
