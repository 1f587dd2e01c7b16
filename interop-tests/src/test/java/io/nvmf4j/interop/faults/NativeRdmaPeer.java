package io.nvmf4j.interop.faults;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.interop.lab.Shell;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.EventChannel;
import io.nvmf4j.rdma.verbs.NativeVerbs;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Callable;

/**
 * An admin queue on the native verbs that can also post an RDMA Write, which no NVMe host does. One thread owns it, and
 * its resources last as long as the process.
 */
final class NativeRdmaPeer {
    private static final int WRITE_BYTES = 512;
    private static final int TIMEOUT_MILLIS = 60_000;
    private static final long RECEIVE_ID = 1;

    // Offsets in the region, after one work request.
    private static final int SGE_AT = 256;
    private static final int POLLED_AT = 512;
    private static final int RESPONSE_AT = 768;
    private static final int COMMAND_AT = 896;
    private static final int CONNECT_DATA_AT = 1024;
    private static final int WRITE_DATA_AT = 2048;

    private final Region region = Region.allocate(4096);
    private final EventChannel channel = new NativeVerbs().openChannel();
    private final ProtectionDomain.MemoryRegion keys;
    private final CompletionQueue completions;
    private final RcQueuePair queuePair;

    NativeRdmaPeer(InetSocketAddress target) throws IOException {
        CmId id = channel.createId();
        id.resolveAddress(null, target, TIMEOUT_MILLIS);
        expect(CmEvent.Type.ADDRESS_RESOLVED);
        id.resolveRoute(TIMEOUT_MILLIS);
        expect(CmEvent.Type.ROUTE_RESOLVED);
        ProtectionDomain domain = id.device().allocateDomain();
        keys = domain.register(region, ProtectionDomain.LOCAL_WRITE | ProtectionDomain.REMOTE_READ);
        completions = id.device().createCompletionQueue(16);
        queuePair = id.createQueuePair(domain, completions, null, new RcQueuePair.Sizes(8, 2, 1, 1, 0));
        int entries = Fabrics.ADMIN_QUEUE_ENTRIES;
        id.connect(new RdmaPrivateData.Request(0, entries, entries, 0).encode(), 1);
        expect(CmEvent.Type.ESTABLISHED);
    }

    /** Sends Connect, and returns whether it succeeded before the connection ended. */
    boolean connect(String nqn) {
        new ConnectData(new UUID(1, 2), ConnectData.ANY_CONTROLLER, nqn, "nqn.2026-12.org.example:peer")
                .writeTo(region.segment().asSlice(CONNECT_DATA_AT, ConnectData.BYTES));
        return ask(Fabrics.connect(new Command(), 0, Fabrics.ADMIN_QUEUE_ENTRIES, 0, true)
                .keyedSgl(region.address() + CONNECT_DATA_AT, ConnectData.BYTES, keys.remoteKey()));
    }

    /** Reads CSTS, and returns whether that succeeded before the connection ended. */
    boolean readStatus() {
        return ask(Fabrics.propertyGet(new Command(), Property.CSTS).keyedSgl(0, 0, 0));
    }

    /** iWARP does not acknowledge a Write, but a command that follows it is answered only if it was accepted. */
    void write(int key, long address) {
        region.segment().asSlice(WRITE_DATA_AT, WRITE_BYTES).fill((byte) '!');
        long request = sendRequest(WorkRequests.WRITE, WRITE_DATA_AT, WRITE_BYTES);
        WorkRequests.putLong(request + WorkRequests.SEND_REMOTE_ADDRESS, address);
        WorkRequests.putInt(request + WorkRequests.SEND_REMOTE_KEY, key);
        if (queuePair.postSend(request) != 0) {
            throw new AssertionError("the Write could not be posted");
        }
    }

    private boolean ask(Command command) {
        long receive = blankRequest(RESPONSE_AT, Completion.BYTES);
        WorkRequests.putLong(receive + WorkRequests.RECEIVE_ID, RECEIVE_ID);
        WorkRequests.putLong(receive + WorkRequests.RECEIVE_LIST, receive + SGE_AT);
        WorkRequests.putInt(receive + WorkRequests.RECEIVE_LIST_COUNT, 1);
        command.writeTo(region.segment(), COMMAND_AT);
        return queuePair.postReceive(receive) == 0
                && queuePair.postSend(sendRequest(WorkRequests.SEND, COMMAND_AT, Command.BYTES)) == 0
                && await(this::outcome);
    }

    /** Returns null while the command has no answer and the connection lasts. */
    private Boolean outcome() throws IOException {
        long polled = region.address() + POLLED_AT;
        while (completions.poll(polled, 1) > 0) {
            if (WorkRequests.getInt(polled + WorkRequests.COMPLETION_STATUS) != WorkRequests.SUCCESS) {
                return false;
            } else if (WorkRequests.getLong(polled + WorkRequests.COMPLETION_ID) == RECEIVE_ID) {
                Completion response = new Completion().readFrom(region.segment(), RESPONSE_AT);
                if (response.status() != 0) {
                    throw new AssertionError("the target answered with status " + response.status());
                }
                return true;
            }
        }
        CmEvent event = channel.next();
        return event != null && event.type() == CmEvent.Type.DISCONNECTED ? Boolean.FALSE : null;
    }

    private long sendRequest(int opcode, int offset, int lengthBytes) {
        long request = blankRequest(offset, lengthBytes);
        WorkRequests.putLong(request + WorkRequests.SEND_LIST, request + SGE_AT);
        WorkRequests.putInt(request + WorkRequests.SEND_LIST_COUNT, 1);
        WorkRequests.putInt(request + WorkRequests.SEND_OPCODE, opcode);
        WorkRequests.putInt(request + WorkRequests.SEND_FLAGS, WorkRequests.SIGNALLED);
        return request;
    }

    private long blankRequest(int offset, int lengthBytes) {
        region.segment().asSlice(0, SGE_AT).fill((byte) 0);
        WorkRequests.putSge(region.address() + SGE_AT, region.address() + offset, lengthBytes, keys.localKey());
        return region.address();
    }

    private void expect(CmEvent.Type type) throws IOException {
        CmEvent event = await(channel::next);
        if (event.type() != type) {
            throw new IOException("expected " + type + ", but got " + event.type() + ", status " + event.status());
        }
    }

    private static <T> T await(Callable<T> value) {
        return Await.atMost(Shell.DEADLINE).pollInterval(Duration.ofMillis(10)).until(value, Objects::nonNull);
    }
}
