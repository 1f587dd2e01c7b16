/** An embeddable NVMe over Fabrics target. Start at {@link io.nvmf4j.target.Target}. */
@NullMarked
package io.nvmf4j.target;

import org.jspecify.annotations.NullMarked;
