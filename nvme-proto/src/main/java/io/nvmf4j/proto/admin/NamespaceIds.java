package io.nvmf4j.proto.admin;

import io.nvmf4j.proto.Field;
import java.lang.foreign.MemorySegment;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The Namespace Identification Descriptor list (CNS 03h, Base 2.2 section 5.1.13), by which a host recognizes a
 * namespace. An absent identifier is null, or 0 for the EUI-64.
 */
public record NamespaceIds(@Nullable UUID uuid, @Nullable UUID nguid, long eui64) {
    private static final int EUI64 = 1;
    private static final int NGUID = 2;
    private static final int UUID_TYPE = 3;
    private static final int HEADER_BYTES = 4;
    private static final UUID ZERO = new UUID(0, 0);

    public NamespaceIds {
        uuid = ZERO.equals(uuid) ? null : uuid;
        nguid = ZERO.equals(nguid) ? null : nguid;
    }

    /** Reads a descriptor list, skipping descriptors of unknown type or wrong length. */
    public static NamespaceIds readFrom(MemorySegment page) {
        UUID uuid = null;
        UUID nguid = null;
        long eui64 = 0;
        for (int at = 0; at + HEADER_BYTES <= page.byteSize(); ) {
            int type = new Field(at, 1).getInt(page);
            Field value = new Field(at + HEADER_BYTES, new Field(at + 1, 1).getInt(page));
            at = value.offsetBytes() + value.sizeBytes();
            if (value.sizeBytes() == 0 || at > page.byteSize()) {
                break;
            } else if (type == UUID_TYPE && value.sizeBytes() == 16) {
                uuid = value.getUuid(page);
            } else if (type == NGUID && value.sizeBytes() == 16) {
                nguid = value.getUuid(page);
            } else if (type == EUI64 && value.sizeBytes() == 8) {
                eui64 = Long.reverseBytes(value.get(page));
            }
        }
        return new NamespaceIds(uuid, nguid, eui64);
    }

    /** Writes the descriptor list into a zeroed page. */
    public void writeTo(MemorySegment page) {
        int at = 0;
        if (uuid != null) {
            descriptor(page, at, UUID_TYPE, 16).setUuid(page, uuid);
            at += HEADER_BYTES + 16;
        }
        if (nguid != null) {
            descriptor(page, at, NGUID, 16).setUuid(page, nguid);
            at += HEADER_BYTES + 16;
        }
        if (eui64 != 0) {
            descriptor(page, at, EUI64, 8).set(page, Long.reverseBytes(eui64));
        }
    }

    private static Field descriptor(MemorySegment page, int at, int type, int lengthBytes) {
        new Field(at, 2).set(page, type | lengthBytes << 8);
        return new Field(at + HEADER_BYTES, lengthBytes);
    }
}
