package io.nvmf4j.proto.chap;

import java.util.List;

/** The data of an Authentication Send or Receive, in the order of a transaction. {@link MessageCodec} has the layouts. */
@SuppressWarnings("ArrayRecordComponent") // They are never compared or changed, and their bytes stay out of toString.
public sealed interface Message {
    /** T_ID. */
    int transaction();

    /** From the host. Both lists are empty if it does not offer DH-HMAC-CHAP. */
    record Negotiate(int transaction, int secureChannel, List<Integer> hashIds, List<Integer> groupIds)
            implements Message {}

    /** From the controller. */
    record Challenge(int transaction, int hashId, int groupId, int sequence, byte[] challenge, byte[] publicValue)
            implements Message {}

    /** From the host. Its challenge is empty unless it wants the controller to authenticate too. */
    record Reply(int transaction, byte[] response, int sequence, byte[] challenge, byte[] publicValue)
            implements Message {}

    /** From the controller. Its response is empty unless it was challenged. */
    record Success1(int transaction, int hashBytes, byte[] response) implements Message {}

    /** From a host that challenged the controller. */
    record Success2(int transaction) implements Message {}

    /** From the controller, with a {@link Reason}. */
    record Failure1(int transaction, int reason) implements Message {}

    /** From the host, with a {@link Reason}. */
    record Failure2(int transaction, int reason) implements Message {}
}
