package io.nvmf4j.core.transport;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;

/** A target's check of the SGL Data Block descriptor that describes in-capsule data. */
public final class InCapsuleSgl {
    private InCapsuleSgl() {}

    /**
     * Returns success, or the status that the command must fail with. The descriptor may cover only the bytes that arrived
     * with this command, because the rest of the buffer holds an earlier command's data.
     *
     * @param allowsOffset true for NVMe/RDMA; in NVMe/TCP the data starts at offset 0, and PDU padding aligns it
     */
    public static int check(Command command, long arrivedBytes, boolean allowsOffset) {
        long offsetBytes = command.sglAddress();
        long lengthBytes = command.sglLengthBytes();
        if (command.sglType() != Sgl.IN_CAPSULE) {
            return Status.SGL_TYPE_INVALID | Status.DO_NOT_RETRY;
        } else if ((lengthBytes > 0 || arrivedBytes > 0) && !command.sendsData()) {
            return Status.INVALID_FIELD | Status.DO_NOT_RETRY;
        } else if (offsetBytes < 0 || offsetBytes > (allowsOffset ? arrivedBytes : 0)) {
            return Status.SGL_OFFSET_INVALID | Status.DO_NOT_RETRY;
        } else if (lengthBytes > arrivedBytes - offsetBytes) {
            return Status.SGL_LENGTH_INVALID | Status.DO_NOT_RETRY;
        }
        return Status.SUCCESS;
    }
}
