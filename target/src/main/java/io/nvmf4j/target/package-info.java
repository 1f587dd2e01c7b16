/**
 * An embeddable NVMe over Fabrics target. Builders describe its listeners, subsystems and namespaces, and any thread may
 * change it while it runs on threads of its own. Start at {@link io.nvmf4j.target.Target}.
 */
@NullMarked
package io.nvmf4j.target;

import org.jspecify.annotations.NullMarked;
