package io.nvmf4j.interop.fuzz;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.EventChannel;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;

/**
 * A {@link RawHost} on a simulated queue pair. An input cannot know addresses and keys, so a keyed SGL's address is
 * relative to the host's data window, and its key is XORed with the real one.
 */
final class RawRdmaHost extends RawHost {
    private static final int MAX_PRIVATE_BYTES = 56;
    private static final int RECEIVES = 32;
    private static final int SEND_ID = -1;

    // Offsets in the region, after one work request.
    private static final int PIECE_AT = 256;
    private static final int POLLED_AT = 512;
    private static final int RECEIVES_AT = 1024;
    private static final int MESSAGE_AT = 4096;
    private static final int WINDOW_AT = 128 * 1024;
    private static final int WINDOW_BYTES = 1 << 20;

    private final TargetFixture target;
    private final Queue<byte[]> output = new ArrayDeque<>();
    private final Region region;
    private final EventChannel channel;
    private final CmId id;
    private final ProtectionDomain domain;
    private final ProtectionDomain.MemoryRegion keys;
    private final CompletionQueue completions;
    private final SimQueuePair queuePair;
    private List<SimQueuePair> targetEnd = List.of();
    private boolean established;
    private boolean sending;

    RawRdmaHost(TargetFixture target, byte[] handshake, int reads) {
        this.target = target;
        byte[] privateData = Arrays.copyOf(handshake, Math.min(handshake.length, MAX_PRIVATE_BYTES));
        try {
            region = Region.allocate(WINDOW_AT + WINDOW_BYTES);
            channel = target.hostMachine.openChannel();
            id = channel.createId();
            id.resolveAddress(null, TargetFixture.ADDRESS, 1000);
            id.resolveRoute(1000);
            int offeredReads = Math.min(reads, id.device().limits().responderResources());
            domain = id.device().allocateDomain();
            keys = domain.register(
                    region,
                    ProtectionDomain.LOCAL_WRITE | ProtectionDomain.REMOTE_READ | ProtectionDomain.REMOTE_WRITE);
            completions = id.device().createCompletionQueue(RECEIVES + 1);
            queuePair = (SimQueuePair)
                    id.createQueuePair(domain, completions, null, new RcQueuePair.Sizes(1, RECEIVES, 1, 1, 0));
            for (int i = 0; i < RECEIVES; i++) {
                postReceive(i);
            }
            id.connect(privateData, offeredReads);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    void command(Command command, byte[] data, Flip flip) {
        boolean keyed = Sgl.isKeyed(command.sglType());
        byte[] capsule = new byte[Command.BYTES + (keyed ? 0 : data.length)];
        MemorySegment view = MemorySegment.ofArray(capsule);
        command.writeTo(view, 0);
        long offset = command.sglAddress();
        if (keyed) {
            view.set(Wire.LE64, 24, region.address() + WINDOW_AT + offset);
            view.set(Wire.LE32, 35, keys.remoteKey() ^ command.sglKey());
            if (offset >= 0 && offset <= WINDOW_BYTES - data.length) {
                MemorySegment.copy(data, 0, region.segment(), Wire.U8, WINDOW_AT + offset, data.length);
            }
            // Below the window are this host's own messages, which the target would then be right to overwrite.
            desynchronized |= offset < 0;
        } else {
            System.arraycopy(data, 0, capsule, Command.BYTES, data.length);
        }
        output.add(capsule);
    }

    @Override
    void raw(byte[] bytes) {
        desynchronized = true;
        output.add(bytes);
    }

    @Override
    void stall(boolean on) {
        targetEnd.forEach(far -> far.holdTransfers(on));
    }

    @Override
    void cut() {
        queuePair.cutLink();
        ended = true;
    }

    @Override
    boolean pump() {
        boolean moved = false;
        try {
            for (CmEvent event; (event = channel.next()) != null; moved = true) {
                onEvent(event.type());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        for (long polled = region.address() + POLLED_AT; completions.poll(polled, 1) > 0; moved = true) {
            onCompletion(polled);
        }
        if (established && !ended && !sending && !output.isEmpty()) {
            postSend(output.remove());
            moved = true;
        }
        return moved;
    }

    @Override
    void close() {
        stall(false);
        try {
            id.disconnect();
            queuePair.close();
            completions.close();
            keys.close();
            domain.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        id.close();
        channel.close();
        region.free();
    }

    private void onEvent(CmEvent.Type type) {
        if (type == CmEvent.Type.ESTABLISHED) {
            established = true;
            targetEnd = target.targetDevice.queuePairs().reversed().stream()
                    .limit(1)
                    .toList();
        } else if (type == CmEvent.Type.REJECTED || type == CmEvent.Type.DISCONNECTED) {
            ended = true;
        }
    }

    private void onCompletion(long polled) {
        int index = (int) WorkRequests.getLong(polled + WorkRequests.COMPLETION_ID);
        if (WorkRequests.getInt(polled + WorkRequests.COMPLETION_STATUS) != WorkRequests.SUCCESS) {
            ended = true;
        } else if (index == SEND_ID) {
            sending = false;
            sent++;
        } else if (WorkRequests.getInt(polled + WorkRequests.COMPLETION_LENGTH) != Completion.BYTES) {
            throw new AssertionError("the target sent a response of the wrong length");
        } else {
            answers.add(new Completion().readFrom(Libc.MEMORY, receiveAddress(index)));
            postReceive(index);
        }
    }

    private void postReceive(int index) {
        long request = blankRequest(receiveAddress(index), Completion.BYTES);
        WorkRequests.putLong(request + WorkRequests.RECEIVE_ID, index);
        WorkRequests.putLong(request + WorkRequests.RECEIVE_LIST, request + PIECE_AT);
        WorkRequests.putInt(request + WorkRequests.RECEIVE_LIST_COUNT, 1);
        queuePair.postReceive(request);
    }

    private void postSend(byte[] message) {
        MemorySegment.copy(message, 0, region.segment(), Wire.U8, MESSAGE_AT, message.length);
        long request = blankRequest(region.address() + MESSAGE_AT, message.length);
        WorkRequests.putLong(request + WorkRequests.SEND_ID, SEND_ID);
        WorkRequests.putLong(request + WorkRequests.SEND_LIST, request + PIECE_AT);
        WorkRequests.putInt(request + WorkRequests.SEND_LIST_COUNT, message.length == 0 ? 0 : 1);
        WorkRequests.putInt(request + WorkRequests.SEND_OPCODE, WorkRequests.SEND);
        WorkRequests.putInt(request + WorkRequests.SEND_FLAGS, WorkRequests.SIGNALLED);
        queuePair.postSend(request);
        sending = true;
    }

    private long blankRequest(long address, int lengthBytes) {
        region.segment().asSlice(0, PIECE_AT).fill((byte) 0);
        WorkRequests.putSge(region.address() + PIECE_AT, address, lengthBytes, keys.localKey());
        return region.address();
    }

    private long receiveAddress(int index) {
        return region.address() + RECEIVES_AT + (long) index * Completion.BYTES;
    }
}
