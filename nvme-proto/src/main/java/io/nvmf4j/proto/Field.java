package io.nvmf4j.proto;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.UUID;

/** One field of a control-path structure: an unsigned little-endian number, text or an identifier. */
public record Field(int offsetBytes, int sizeBytes) {
    /** Reads the field as a number. Of a wider field, only the low eight bytes count. */
    public long get(MemorySegment structure) {
        long value = 0;
        for (int i = Math.min(sizeBytes, Long.BYTES) - 1; i >= 0; i--) {
            value = value << 8 | Byte.toUnsignedLong(structure.get(Wire.U8, offsetBytes + i));
        }
        return value;
    }

    /** Reads a field of at most four bytes. */
    public int getInt(MemorySegment structure) {
        return (int) get(structure);
    }

    public boolean has(MemorySegment structure, long bits) {
        return (get(structure) & bits) == bits;
    }

    public void set(MemorySegment structure, long value) {
        for (int i = 0; i < sizeBytes; i++) {
            structure.set(Wire.U8, offsetBytes + i, i < Long.BYTES ? (byte) (value >>> 8 * i) : 0);
        }
    }

    /** Reads text up to the first NUL, without its padding spaces. */
    public String getText(MemorySegment structure) {
        byte[] bytes = slice(structure).toArray(Wire.U8);
        int length = 0;
        while (length < bytes.length && bytes[length] != 0) {
            length++;
        }
        return new String(bytes, 0, length, UTF_8).stripTrailing();
    }

    /** Writes text padded with NULs, as names and addresses are. */
    public void setText(MemorySegment structure, String text) {
        setPadded(structure, text, (byte) 0);
    }

    /** Writes text padded with spaces, as the serial number, model and firmware revision are. */
    public void setSpacedText(MemorySegment structure, String text) {
        setPadded(structure, text, (byte) ' ');
    }

    /** Reads sixteen bytes that stand in the order of the identifier's text form. */
    public UUID getUuid(MemorySegment structure) {
        ByteBuffer bytes = ByteBuffer.wrap(slice(structure).toArray(Wire.U8));
        return new UUID(bytes.getLong(), bytes.getLong());
    }

    public void setUuid(MemorySegment structure, UUID id) {
        slice(structure).asByteBuffer().putLong(id.getMostSignificantBits()).putLong(id.getLeastSignificantBits());
    }

    private void setPadded(MemorySegment structure, String text, byte padding) {
        byte[] bytes = text.getBytes(UTF_8);
        if (bytes.length > sizeBytes) {
            throw new IllegalArgumentException(
                    Text.quote(text) + " is longer than its field of " + sizeBytes + " bytes");
        }
        slice(structure).fill(padding).copyFrom(MemorySegment.ofArray(bytes));
    }

    private MemorySegment slice(MemorySegment structure) {
        return structure.asSlice(offsetBytes, sizeBytes);
    }
}
