package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime.SharedReactors;
import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import java.io.IOException;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The I/O channels behind a device's blocking and future APIs, each on an {@link IoReactor}. The control
 * reactor creates them while the device opens. After that, this is thread-safe.
 *
 * <p>The first channel has a queue pair on every controller, so it is the fallback for all other channels.
 */
final class SharedChannels implements MultipathNamespace.ChannelFactory, IoChannel.Fallback {
    private record Member(IoChannel channel, IoReactor ioReactor) {}

    private final MultipathNamespace multipath;
    private final SharedReactors reactors;
    private Member[] members = {};
    private @Nullable Region bounceRegion;

    /** Threads may race on this counter, since any channel will do. */
    private int next;

    SharedChannels(MultipathNamespace multipath, SharedReactors reactors) {
        this.multipath = multipath;
        this.reactors = reactors;
    }

    @Override
    public void create(int grantedQueues) throws IOException {
        DeviceSizing sizing = DeviceSizing.choose(multipath);
        int entries = sizing.queueEntries();
        bounceRegion = multipath.memory.reserve(sizing.bounceBytes());
        IoChannel.Common common = multipath.commonToChannels();
        for (int rank = members.length; rank < Math.min(sizing.queueCount(), grantedQueues); rank++) {
            IoReactor owner = reactors.nextIoReactor();
            Region payloads = multipath.memory.reservePayloads(
                    IoChannel.payloadBytes(multipath.addresses.size(), entries), entries);
            var channel = new IoChannel(common, owner.reactor, owner, entries, payloads, rank, rank == 0 ? null : this);
            members = Arrays.copyOf(members, rank + 1);
            members[rank] = new Member(channel, owner);
            multipath.channels.addShared(channel);
        }
    }

    Region bounceRegion() {
        return Objects.requireNonNull(bounceRegion);
    }

    /** Runs a request to its end. A thread keeps to one channel. */
    void execute(HandedOffRequest request) {
        assign(request, (int) Thread.currentThread().threadId()).call(request);
    }

    /** Begins a request on the next channel, and does not wait. */
    void start(HandedOffRequest request) {
        assign(request, members.length == 1 ? 0 : next++).submit(request);
    }

    @Override
    public void takeOver(IoRequest request, IoChannel owner) {
        HandedOffRequest copy = new HandedOffRequest(request.type, request.offsetBytes, request.lengthBytes);
        copy.region = request.region;
        copy.memoryOffsetBytes = request.memoryOffsetBytes;
        copy.flushNumber = request.flushNumber;
        copy.sourceOffsetBytes = request.sourceOffsetBytes;
        copy.reservation = request.reservation;
        copy.original = request;
        copy.whenFinished = () -> owner.post(() -> {
            request.outcome = copy.outcome;
            owner.finish(request);
        });
        assign(copy, 0).submit(copy);
    }

    @Override
    public void onInterrupted() {
        members[0].channel().onInterrupted();
    }

    private IoReactor assign(HandedOffRequest request, int choice) {
        Member member =
                members[members.length == 1 ? 0 : Math.floorMod(choice, multipath.channels.connectedSharedCount())];
        request.channel = member.channel();
        return member.ioReactor();
    }
}
