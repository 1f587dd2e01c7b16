package io.nvmf4j.proto.chap;

import io.nvmf4j.proto.Field;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.chap.Message.Challenge;
import io.nvmf4j.proto.chap.Message.Failure1;
import io.nvmf4j.proto.chap.Message.Failure2;
import io.nvmf4j.proto.chap.Message.Negotiate;
import io.nvmf4j.proto.chap.Message.Reply;
import io.nvmf4j.proto.chap.Message.Success1;
import io.nvmf4j.proto.chap.Message.Success2;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;

/** Encodes and decodes a {@link Message} (Base 2.2 section 8.3.4). */
public final class MessageCodec {
    /** The buffer that a host offers for a message. The longest, a Reply with ffdhe8192, has 1,168 bytes. */
    public static final int BUFFER_BYTES = 4096;

    /** AUTH_TYPE in the low byte, and AUTH_ID in the high one. */
    private static final Field KIND = new Field(0, 2);

    private static final int NEGOTIATE = 0x00_00;
    private static final int FAILURE2 = 0xF0_00;
    private static final int FAILURE1 = 0xF1_00;
    private static final int CHALLENGE = 0x01_01;
    private static final int REPLY = 0x02_01;
    private static final int SUCCESS1 = 0x03_01;
    private static final int SUCCESS2 = 0x04_01;

    private static final Field T_ID = new Field(4, 2);
    private static final int COMMON_BYTES = 8;

    private static final Field RCODE = new Field(6, 1);
    private static final Field RCODEEX = new Field(7, 1);

    private static final Field SC_C = new Field(6, 1);
    private static final Field NAPD = new Field(7, 1);
    private static final int DESCRIPTOR_BYTES = 64;
    private static final Field AUTH_ID = new Field(0, 1);
    private static final Field HALEN = new Field(2, 1);
    private static final Field DHLEN = new Field(3, 1);
    private static final int DH_HMAC_CHAP = 1;
    private static final int MAX_IDS = 30;
    private static final int HASH_IDS_OFFSET = 4;
    private static final int GROUP_IDS_OFFSET = HASH_IDS_OFFSET + MAX_IDS;

    private static final Field HL = new Field(6, 1);
    private static final Field HASH_ID = new Field(8, 1);
    private static final Field DHG_ID = new Field(9, 1);

    /** CVALID in a Reply, and RVALID in a Success1. */
    private static final Field VALID = new Field(8, 1);

    private static final Field DHVLEN = new Field(10, 2);
    private static final Field SEQNUM = new Field(12, 4);
    private static final int VALUES_OFFSET = 16;

    private MessageCodec() {}

    public static byte[] encode(Message message) {
        MemorySegment data = switch (message) {
            case Negotiate negotiate -> encodeNegotiate(negotiate);
            case Challenge challenge -> {
                MemorySegment out = withValues(CHALLENGE, challenge.challenge(), challenge.publicValue());
                HL.set(out, challenge.challenge().length);
                HASH_ID.set(out, challenge.hashId());
                DHG_ID.set(out, challenge.groupId());
                DHVLEN.set(out, challenge.publicValue().length);
                SEQNUM.set(out, challenge.sequence());
                yield out;
            }
            case Reply reply -> {
                boolean mutual = reply.challenge().length != 0;
                byte[] challenge = mutual ? reply.challenge() : new byte[reply.response().length];
                MemorySegment out = withValues(REPLY, reply.response(), challenge, reply.publicValue());
                HL.set(out, reply.response().length);
                VALID.set(out, mutual ? 1 : 0);
                DHVLEN.set(out, reply.publicValue().length);
                SEQNUM.set(out, reply.sequence());
                yield out;
            }
            case Success1 success -> {
                MemorySegment out = withValues(SUCCESS1, success.response());
                HL.set(out, success.hashBytes());
                VALID.set(out, success.response().length != 0 ? 1 : 0);
                yield out;
            }
            case Success2 _ -> withValues(SUCCESS2);
            case Failure1 failure -> encodeFailure(FAILURE1, failure.reason());
            case Failure2 failure -> encodeFailure(FAILURE2, failure.reason());
        };
        T_ID.set(data, message.transaction());
        return data.toArray(Wire.U8);
    }

    /** Bytes after the end of the message are ignored. */
    public static Message decode(byte[] bytes) throws ChapException {
        MemorySegment data = MemorySegment.ofArray(bytes);
        requireBytes(data, COMMON_BYTES);
        int transaction = T_ID.getInt(data);
        int hashBytes = HL.getInt(data);
        return switch (KIND.getInt(data)) {
            case NEGOTIATE -> decodeNegotiate(data);
            case CHALLENGE -> {
                byte[] challenge = value(data, 0, hashBytes);
                yield new Challenge(
                        transaction,
                        HASH_ID.getInt(data),
                        DHG_ID.getInt(data),
                        SEQNUM.getInt(data),
                        challenge,
                        value(data, hashBytes, DHVLEN.getInt(data)));
            }
            case REPLY -> {
                byte[] response = value(data, 0, hashBytes);
                yield new Reply(
                        transaction,
                        response,
                        SEQNUM.getInt(data),
                        value(data, hashBytes, VALID.has(data, 1) ? hashBytes : 0),
                        value(data, 2 * hashBytes, DHVLEN.getInt(data)));
            }
            case SUCCESS1 -> {
                requireBytes(data, VALUES_OFFSET);
                yield new Success1(transaction, hashBytes, value(data, 0, VALID.has(data, 1) ? hashBytes : 0));
            }
            case SUCCESS2 -> new Success2(transaction);
            case FAILURE1 -> new Failure1(transaction, RCODEEX.getInt(data));
            case FAILURE2 -> new Failure2(transaction, RCODEEX.getInt(data));
            default -> throw new ChapException(Reason.INCORRECT_MESSAGE, "it sent a message of an unknown kind");
        };
    }

    private static MemorySegment encodeNegotiate(Negotiate negotiate) {
        MemorySegment out = start(NEGOTIATE, COMMON_BYTES + DESCRIPTOR_BYTES);
        SC_C.set(out, negotiate.secureChannel());
        NAPD.set(out, 1);
        MemorySegment descriptor = out.asSlice(COMMON_BYTES);
        AUTH_ID.set(descriptor, DH_HMAC_CHAP);
        putIds(descriptor, HALEN, HASH_IDS_OFFSET, negotiate.hashIds());
        putIds(descriptor, DHLEN, GROUP_IDS_OFFSET, negotiate.groupIds());
        return out;
    }

    private static Negotiate decodeNegotiate(MemorySegment data) throws ChapException {
        int count = NAPD.getInt(data);
        requireBytes(data, COMMON_BYTES + count * DESCRIPTOR_BYTES);
        for (int i = 0; i < count; i++) {
            MemorySegment descriptor = data.asSlice(COMMON_BYTES + (long) i * DESCRIPTOR_BYTES);
            if (AUTH_ID.getInt(descriptor) == DH_HMAC_CHAP) {
                return new Negotiate(
                        T_ID.getInt(data),
                        SC_C.getInt(data),
                        ids(descriptor, HALEN, HASH_IDS_OFFSET),
                        ids(descriptor, DHLEN, GROUP_IDS_OFFSET));
            }
        }
        return new Negotiate(T_ID.getInt(data), SC_C.getInt(data), List.of(), List.of());
    }

    private static void putIds(MemorySegment descriptor, Field count, long offsetBytes, List<Integer> ids) {
        count.set(descriptor, ids.size());
        for (int i = 0; i < ids.size(); i++) {
            descriptor.set(Wire.U8, offsetBytes + i, ids.get(i).byteValue());
        }
    }

    private static List<Integer> ids(MemorySegment descriptor, Field count, long offsetBytes) throws ChapException {
        if (count.getInt(descriptor) > MAX_IDS) {
            throw new ChapException(Reason.INCORRECT_PAYLOAD, "it lists more hashes or groups than its message holds");
        }
        return IntStream.range(0, count.getInt(descriptor))
                .mapToObj(i -> Byte.toUnsignedInt(descriptor.get(Wire.U8, offsetBytes + i)))
                .toList();
    }

    private static MemorySegment encodeFailure(int kind, int reason) {
        MemorySegment out = start(kind, COMMON_BYTES);
        RCODE.set(out, 1);
        RCODEEX.set(out, reason);
        return out;
    }

    private static MemorySegment withValues(int kind, byte[]... values) {
        int sizeBytes = VALUES_OFFSET;
        for (byte[] value : values) {
            sizeBytes += value.length;
        }
        MemorySegment out = start(kind, sizeBytes);
        long at = VALUES_OFFSET;
        for (byte[] value : values) {
            MemorySegment.copy(value, 0, out, Wire.U8, at, value.length);
            at += value.length;
        }
        return out;
    }

    private static MemorySegment start(int kind, int sizeBytes) {
        MemorySegment out = MemorySegment.ofArray(new byte[sizeBytes]);
        KIND.set(out, kind);
        return out;
    }

    private static byte[] value(MemorySegment data, int offsetBytes, int sizeBytes) throws ChapException {
        int start = VALUES_OFFSET + offsetBytes;
        requireBytes(data, start + sizeBytes);
        return data.asSlice(start, sizeBytes).toArray(Wire.U8);
    }

    private static void requireBytes(MemorySegment data, int sizeBytes) throws ChapException {
        if (data.byteSize() < sizeBytes) {
            throw new ChapException(
                    Reason.INCORRECT_PAYLOAD, "its message has " + data.byteSize() + " bytes, and needs " + sizeBytes);
        }
    }
}
