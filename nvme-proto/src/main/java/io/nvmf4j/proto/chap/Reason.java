package io.nvmf4j.proto.chap;

/** Why a transaction failed: the explanation (RCODEEX) in a Failure1 or Failure2 message. */
public final class Reason {
    public static final int FAILED = 1;
    public static final int PROTOCOL_UNUSABLE = 2;
    public static final int CONCATENATION_MISMATCH = 3;
    public static final int HASH_UNUSABLE = 4;
    public static final int GROUP_UNUSABLE = 5;
    public static final int INCORRECT_PAYLOAD = 6;
    public static final int INCORRECT_MESSAGE = 7;

    private Reason() {}

    public static String describe(int reason) {
        return switch (reason) {
            case FAILED -> "authentication failed";
            case PROTOCOL_UNUSABLE -> "authentication protocol not usable";
            case CONCATENATION_MISMATCH -> "secure channel concatenation mismatch";
            case HASH_UNUSABLE -> "hash function not usable";
            case GROUP_UNUSABLE -> "Diffie-Hellman group not usable";
            case INCORRECT_PAYLOAD -> "incorrect payload";
            case INCORRECT_MESSAGE -> "incorrect protocol message";
            default -> "reason " + reason;
        };
    }
}
