package io.nvmf4j.interop.sim.scale;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimMachine;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.EventChannel;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * The RDMA side of many hosts, at little cost. They have an address each, and share one device without limits, one
 * completion queue and one region. A queue asks for as many entries as it likes, but carries one command at a time.
 */
final class LightHosts {
    /** Each host's part of the region: a response, a command, and then its data. */
    static final int DATA_BYTES = 8192;

    private static final int COMMAND_AT = 64;
    private static final int DATA_AT = 4096;
    private static final int HOST_BYTES = DATA_AT + DATA_BYTES;
    private static final int MAX_QUEUES = 1 << 17;

    // Offsets in the scratch page, after one work request.
    private static final int SGE_AT = 256;
    private static final int POLLED_AT = 512;

    private final World world;
    private final InetSocketAddress target;
    private final Region region;
    private final Region scratch;
    private final RdmaDevice device;
    private final EventChannel channel;
    private final CmId anchor;
    private final ProtectionDomain domain;
    private final ProtectionDomain.MemoryRegion keys;
    private final CompletionQueue completions;
    private final List<Queue> queues = new ArrayList<>();
    private final Map<CmId, Queue> byId = new HashMap<>();

    LightHosts(World world, int count, DeviceProfile profile, InetSocketAddress target) throws IOException {
        this.world = world;
        this.target = target;
        InetAddress[] addresses = new InetAddress[count];
        for (int host = 0; host < count; host++) {
            addresses[host] = addressOf(host);
        }
        SimMachine machine = world.fabric.addMachine();
        device = machine.addDevice("hosts", profile.withQueuePairs(MAX_QUEUES), addresses);
        region = Region.allocate((long) count * HOST_BYTES);
        scratch = Region.allocate(Region.PAGE_BYTES);
        channel = machine.openChannel();
        anchor = channel.createId();
        anchor.bind(addresses[0]);
        domain = device.allocateDomain();
        keys = domain.register(
                region, ProtectionDomain.LOCAL_WRITE | ProtectionDomain.REMOTE_READ | ProtectionDomain.REMOTE_WRITE);
        completions = device.createCompletionQueue(2 * MAX_QUEUES);
    }

    long dataAddress(int host) {
        return region.address() + (long) host * HOST_BYTES + DATA_AT;
    }

    /** Completes once the target has accepted the queue. A refusal fails the run. */
    CompletableFuture<Queue> connect(int host, RdmaPrivateData.Request request) {
        try {
            Queue queue = new Queue(host, request);
            queues.add(queue);
            byId.put(queue.id, queue);
            queue.id.resolveAddress(addressOf(host), target, 1000);
            return queue.connected;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Handles the events and completions that have come. */
    void pump() {
        try {
            for (CmEvent event; (event = channel.next()) != null; ) {
                byId.get(event.id()).onEvent(event);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        for (long polled = scratch.address() + POLLED_AT; completions.poll(polled, 1) > 0; ) {
            int index = (int) WorkRequests.getLong(polled + WorkRequests.COMPLETION_ID);
            int status = WorkRequests.getInt(polled + WorkRequests.COMPLETION_STATUS);
            if (status != WorkRequests.SUCCESS) {
                world.fail("a host's request failed with the status " + status);
            } else {
                queues.get(index).onCompletion();
            }
        }
    }

    /** Every queue must be closed. */
    void close() throws IOException {
        completions.close();
        keys.close();
        domain.close();
        anchor.close();
        channel.close();
        region.free();
        scratch.free();
    }

    /** In 198.18.0.0/15, which is set aside for tests. */
    private static InetAddress addressOf(int host) {
        return InetAddress.ofLiteral("198.18." + host / 250 + "." + (1 + host % 250));
    }

    private long blankRequest(long address, int lengthBytes) {
        scratch.segment().asSlice(0, SGE_AT).fill((byte) 0);
        WorkRequests.putSge(scratch.address() + SGE_AT, address, lengthBytes, keys.localKey());
        return scratch.address();
    }

    /** One queue. Its host sends on one queue at a time. */
    final class Queue {
        private final CompletableFuture<Queue> connected = new CompletableFuture<>();
        private final int index = queues.size();
        private final int host;
        private final long base;
        private final RdmaPrivateData.Request request;
        private final CmId id;
        private RcQueuePair queuePair;
        private int completionCount;
        private CompletableFuture<Long> answer;

        private Queue(int host, RdmaPrivateData.Request request) throws IOException {
            this.host = host;
            this.base = dataAddress(host) - DATA_AT;
            this.request = request;
            this.id = channel.createId();
        }

        /** Sends a command on the host's data, and completes with its result. An error fails the run. */
        CompletableFuture<Long> send(Command command, int dataBytes) {
            command.keyedSgl(base + DATA_AT, dataBytes, keys.remoteKey()).writeTo(Libc.MEMORY, base + COMMAND_AT);
            long receive = blankRequest(base, Completion.BYTES);
            WorkRequests.putLong(receive + WorkRequests.RECEIVE_ID, index);
            WorkRequests.putLong(receive + WorkRequests.RECEIVE_LIST, receive + SGE_AT);
            WorkRequests.putInt(receive + WorkRequests.RECEIVE_LIST_COUNT, 1);
            queuePair.postReceive(receive);
            long send = blankRequest(base + COMMAND_AT, Command.BYTES);
            WorkRequests.putLong(send + WorkRequests.SEND_ID, index);
            WorkRequests.putLong(send + WorkRequests.SEND_LIST, send + SGE_AT);
            WorkRequests.putInt(send + WorkRequests.SEND_LIST_COUNT, 1);
            WorkRequests.putInt(send + WorkRequests.SEND_OPCODE, WorkRequests.SEND);
            WorkRequests.putInt(send + WorkRequests.SEND_FLAGS, WorkRequests.SIGNALLED);
            queuePair.postSend(send);
            answer = new CompletableFuture<>();
            return answer;
        }

        void close() throws IOException {
            id.disconnect();
            queuePair.close();
            id.close();
        }

        private void onEvent(CmEvent event) throws IOException {
            switch (event.type()) {
                case ADDRESS_RESOLVED -> id.resolveRoute(1000);
                case ROUTE_RESOLVED -> {
                    queuePair = id.createQueuePair(domain, completions, null, new RcQueuePair.Sizes(1, 1, 1, 1, 0));
                    id.connect(request.encode(), device.limits().responderResources());
                }
                case ESTABLISHED -> connected.complete(this);
                default -> world.fail(this + " got the event " + event.type());
            }
        }

        private void onCompletion() {
            if (++completionCount % 2 != 0) {
                return; // A command ends once both its Send and its receive have completed.
            }
            Completion response = new Completion().readFrom(Libc.MEMORY, base);
            if (Status.isSuccess(response.status())) {
                answer.complete(response.result());
            } else {
                world.fail(this + " was told " + Status.describe(response.status()));
            }
        }

        @Override
        public String toString() {
            return "queue " + request.queueId() + " of host " + host;
        }
    }
}
