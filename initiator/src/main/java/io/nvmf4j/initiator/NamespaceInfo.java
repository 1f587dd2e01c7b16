package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import java.net.URI;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/** A namespace's Identify data, as one controller reports it. Immutable. */
public sealed interface NamespaceInfo permits IdentifiedNamespace {
    /** The address that opens this namespace. */
    URI uri();

    int nsid();

    long sizeBytes();

    /** The block size in bytes, or 0 if the namespace reports an impossible one. */
    int blockSize();

    long blockCount();

    /** The bytes of metadata in each block. A namespace that has any cannot be opened. */
    int metadataBytes();

    boolean readOnly();

    /** Whether several controllers may reach it. */
    boolean shared();

    Optional<UUID> uuid();

    /** In lower-case hexadecimal without separators. */
    Optional<String> nguid();

    /** In lower-case hexadecimal without separators. */
    Optional<String> eui64();

    int anaGroup();

    /** {@code optimized}, {@code non-optimized}, {@code inaccessible}, {@code persistent-loss} or {@code change}. */
    Optional<String> anaState();

    /** Numbers from Identify Namespace, in their order there, under the names that {@code nvme id-ns} prints. */
    Map<String, Long> fields();
}
