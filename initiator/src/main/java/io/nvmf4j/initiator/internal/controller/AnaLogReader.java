package io.nvmf4j.initiator.internal.controller;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.IdentifyController;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;

/** Finds one ANA group's state in the ANA log page, which may take several reads. The control reactor owns it. */
record AnaLogReader(HostAdminQueue admin, IdentifiedController info, int groupId) {
    /** A group that is not in the log is inaccessible. Reading the log also unmasks the next ANA change event. */
    CompletableFuture<Integer> state() {
        if (!info.reportsAna()) {
            return completedFuture(IdentifiedNamespace.NO_ANA);
        }
        return read(0, AnaLog.sizeBytes(IdentifyController.NANAGRPID.get(info.page()), 0))
                .thenCompose(first -> search(first, 0, AnaLog.HEADER_BYTES, AnaLog.GROUP_COUNT.getInt(first)));
    }

    /** Searches the descriptors from {@code firstAt} on. Both offsets count from the start of the log. */
    private CompletableFuture<Integer> search(MemorySegment piece, long pieceAt, long firstAt, int groupCount) {
        long at = firstAt;
        for (int left = groupCount; left > 0; left--) {
            if (at + AnaLog.GROUP_BYTES > pieceAt + piece.byteSize()) {
                return readOn(at, left);
            }
            MemorySegment descriptor = piece.asSlice(at - pieceAt, AnaLog.GROUP_BYTES);
            if (AnaLog.GROUP_ID.getInt(descriptor) == groupId) {
                int state = AnaLog.stateOf(descriptor);
                return completedFuture(state == IdentifiedNamespace.NO_ANA ? AnaLog.INACCESSIBLE : state);
            }
            at += AnaLog.GROUP_BYTES + AnaLog.NSID_COUNT.get(descriptor) * Integer.BYTES;
        }
        return completedFuture(AnaLog.INACCESSIBLE);
    }

    private CompletableFuture<Integer> readOn(long at, int groupCount) {
        return RefusedException.ifRefused(
                read(at, (long) groupCount * AnaLog.GROUP_BYTES)
                        .thenCompose(piece -> search(piece, at, at, groupCount)),
                () -> completedFuture(AnaLog.INACCESSIBLE));
    }

    /** Only the first read clears the event. A change between two reads is then reported, and causes another scan. */
    private CompletableFuture<MemorySegment> read(long at, long wantedBytes) {
        int lengthBytes =
                (int) Math.min(wantedBytes, Math.min(HostAdminQueue.MAX_READ_BYTES, info.usableTransferBytes()));
        return admin.read(lengthBytes, command -> {
            Admin.getLog(command, Admin.LOG_ANA, Command.ALL_NAMESPACES, at, lengthBytes, at > 0);
            command.dwords10And11(command.dwords10And11() | AnaLog.GROUPS_ONLY << 8);
        });
    }
}
