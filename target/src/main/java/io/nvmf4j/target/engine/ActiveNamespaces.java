package io.nvmf4j.target.engine;

import org.jspecify.annotations.Nullable;

/** The namespaces that are active for one controller. The control reactor owns it. */
final class ActiveNamespaces {
    private final Controller controller;

    ActiveNamespaces(Controller controller) {
        this.controller = controller;
    }

    /** The namespace that an I/O command reaches. From any thread. */
    @Nullable
    ServedNamespace active(int nsid) {
        return controller.subsystem.namespace(nsid);
    }
}
