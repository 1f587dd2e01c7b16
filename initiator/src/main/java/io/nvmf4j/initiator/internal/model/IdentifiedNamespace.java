package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.util.Collections;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/** A namespace as one controller reports it. The target may fill the Identify data with anything. Immutable. */
public record IdentifiedNamespace(NvmeUri address, MemorySegment page, NamespaceIds ids, int anaCode)
        implements NamespaceInfo {
    /** The value of {@code anaCode} if the controller does not report ANA. */
    public static final int NO_ANA = 0;

    /** Takes an NGUID or EUI-64 that the Namespace Identification Descriptors lack from Identify Namespace. */
    public IdentifiedNamespace {
        ids = new NamespaceIds(
                ids.uuid(),
                ids.nguid() != null ? ids.nguid() : IdentifyNamespace.NGUID.getUuid(page),
                ids.eui64() != 0 ? ids.eui64() : Long.reverseBytes(IdentifyNamespace.EUI64.get(page)));
    }

    /** The best identifier for a message. */
    public String identity() {
        return uuid().map(id -> "UUID " + id)
                .or(() -> nguid().map(id -> "NGUID " + id))
                .or(() -> eui64().map(id -> "EUI-64 " + id))
                .orElse("no identifier");
    }

    public boolean hasIdentity() {
        return !ids.equals(new NamespaceIds(null, null, 0));
    }

    @Override
    public URI uri() {
        return address.toUri();
    }

    @Override
    public int nsid() {
        return address.nsid();
    }

    @Override
    public long sizeBytes() {
        return blockSize() == 0 ? 0 : Math.min(blockCount(), Long.MAX_VALUE / blockSize()) * blockSize();
    }

    @Override
    public int blockSize() {
        return IdentifyNamespace.blockSize(page);
    }

    @Override
    public long blockCount() {
        return IdentifyNamespace.NSZE.get(page) < 0 ? Long.MAX_VALUE : IdentifyNamespace.NSZE.get(page);
    }

    @Override
    public int metadataBytes() {
        return IdentifyNamespace.metadataBytes(page);
    }

    @Override
    public boolean readOnly() {
        return IdentifyNamespace.NSATTR.has(page, IdentifyNamespace.NSATTR_READ_ONLY);
    }

    @Override
    public boolean shared() {
        return IdentifyNamespace.NMIC.has(page, IdentifyNamespace.NMIC_SHARED);
    }

    @Override
    public Optional<UUID> uuid() {
        return Optional.ofNullable(ids.uuid());
    }

    @Override
    public Optional<String> nguid() {
        return Optional.ofNullable(ids.nguid()).map(id -> id.toString().replace("-", ""));
    }

    @Override
    public Optional<String> eui64() {
        return ids.eui64() == 0 ? Optional.empty() : Optional.of(HexFormat.of().toHexDigits(ids.eui64()));
    }

    @Override
    public int anaGroup() {
        return IdentifyNamespace.ANAGRPID.getInt(page);
    }

    @Override
    public Optional<String> anaState() {
        return switch (anaCode) {
            case NO_ANA -> Optional.empty();
            case AnaLog.OPTIMIZED -> Optional.of("optimized");
            case AnaLog.NON_OPTIMIZED -> Optional.of("non-optimized");
            case AnaLog.PERSISTENT_LOSS -> Optional.of("persistent-loss");
            case AnaLog.CHANGING -> Optional.of("change");
            default -> Optional.of("inaccessible");
        };
    }

    @Override
    public Map<String, Long> fields() {
        Map<String, Long> fields = new LinkedHashMap<>();
        fields.put("nsze", IdentifyNamespace.NSZE.get(page));
        fields.put("ncap", IdentifyNamespace.NCAP.get(page));
        fields.put("nuse", IdentifyNamespace.NUSE.get(page));
        fields.put("nsfeat", IdentifyNamespace.NSFEAT.get(page));
        fields.put("nlbaf", IdentifyNamespace.NLBAF.get(page));
        fields.put("flbas", IdentifyNamespace.FLBAS.get(page));
        fields.put("dps", IdentifyNamespace.DPS.get(page));
        fields.put("nmic", IdentifyNamespace.NMIC.get(page));
        fields.put("rescap", IdentifyNamespace.RESCAP.get(page));
        fields.put("dlfeat", IdentifyNamespace.DLFEAT.get(page));
        fields.put("anagrpid", IdentifyNamespace.ANAGRPID.get(page));
        fields.put("nsattr", IdentifyNamespace.NSATTR.get(page));
        return Collections.unmodifiableMap(fields);
    }

    @Override
    public String toString() {
        return address + " (" + Text.bytes(sizeBytes()) + ", " + identity() + ")";
    }
}
