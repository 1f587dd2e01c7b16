/**
 * Real faults under verified load: killed and stopped processes, lost Ceph gateways, and failing filesystems and links.
 * {@code VerifiedLoad} and {@code Journal} check the data. Start at {@code Kills}.
 */
package io.nvmf4j.interop.faults;
