package io.nvmf4j.interop.fuzz;

import io.nvmf4j.interop.fuzz.TargetRun.Step;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Message;
import io.nvmf4j.proto.chap.MessageCodec;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.proto.nvm.Copy;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.proto.nvm.ReservationLog;
import io.nvmf4j.proto.nvm.ReservationState;
import io.nvmf4j.proto.nvm.ReservationStatus;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;

/** Writes conversations as inputs for a {@link TargetRun}. Connection 0 is the admin queue, and 1 an I/O queue. */
final class TargetSeeds {
    /** The RDMA READs that a host offers to serve at once. */
    static final int READS = 4;

    private static final int ENTRIES = 32;
    private static final int ENABLED = Property.CC_ENTRY_SIZES | Property.CC_ENABLE;
    private static final byte[] NONE = {};

    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record Capsule(Command command, byte[] data) {}

    private final Input.Writer out = new Input.Writer();
    private final boolean rdma;
    private final int digests;
    private final boolean hasInCapsuleData;
    private int lastId;

    private TargetSeeds(boolean rdma, int setup, int digests) {
        this.rdma = rdma;
        this.digests = digests;
        this.hasInCapsuleData = !rdma || TargetFixture.device(setup).limits().maxSges() > 1;
        out.u8(setup);
    }

    /** Conversations in which nothing is refused. */
    static List<byte[]> valid(boolean rdma) {
        return write(
                rdma,
                List.of(
                        TargetSeeds::connectByHand,
                        TargetSeeds::discover,
                        TargetSeeds::identify,
                        TargetSeeds::readLogs,
                        TargetSeeds::useFeatures,
                        TargetSeeds::receiveEvents,
                        TargetSeeds::transfer,
                        TargetSeeds::manageBlocks,
                        TargetSeeds::compareAndCopy,
                        TargetSeeds::reserve,
                        TargetSeeds::fillQueue));
    }

    /** The valid conversations, some that end in an error, and single commands. */
    static List<byte[]> all(boolean rdma) {
        List<byte[]> seeds = new ArrayList<>(valid(rdma));
        seeds.addAll(write(rdma, List.of(TargetSeeds::reset, TargetSeeds::stopResponding, TargetSeeds::terminate)));
        seeds.add(new TargetSeeds(rdma, TargetFixture.KEYS, 0).authenticate(DhGroup.NULL));
        seeds.add(new TargetSeeds(rdma, TargetFixture.KEYS | TargetFixture.DIFFIE_HELLMAN, 0)
                .authenticate(DhGroup.FFDHE2048));
        for (int opcode : new int[] {Opcode.READ, Opcode.WRITE, Opcode.WRITE_ZEROES}) {
            TargetSeeds seed = new TargetSeeds(rdma, 0, 0);
            seed.openIo();
            seed.send(1, blocks(opcode, 1), opcode == Opcode.WRITE_ZEROES ? 0 : 512);
            seeds.add(seed.toBytes());
        }
        return seeds;
    }

    /** An ICReq, or the private data of a connection request. */
    static byte[] handshake(boolean rdma, int queueId, int controllerId, int digests) {
        if (rdma) {
            return new RdmaPrivateData.Request(queueId, ENTRIES, ENTRIES, queueId == 0 ? 0 : controllerId).encode();
        }
        byte[] request = new byte[TcpPdu.IC_BYTES];
        TcpPdu.putIcRequest(MemorySegment.ofArray(request), 0, digests);
        return request;
    }

    /** The commands that make a queue of the first controller ready. */
    static List<Capsule> start(boolean rdma, int queueId) {
        Capsule connect =
                connect(rdma, queueId, 1, TargetFixture.NQN, TargetFixture.HOST_NQN, queueId == 0 ? 120_000 : 0);
        Command enable = fetched(rdma, Fabrics.propertySet(new Command(), Property.CC, ENABLED), 0);
        return queueId == 0 ? List.of(connect, new Capsule(enable, NONE)) : List.of(connect);
    }

    /** The fewest commands that show that a queue works, from a host that no seed uses. */
    static List<Capsule> probe(boolean rdma, int queueId, int controllerId) {
        Capsule connect =
                connect(rdma, queueId, controllerId, TargetFixture.NQN, "nqn.2026-12.org.example:bystander", 0);
        Command next = queueId == 0
                ? fetched(rdma, Fabrics.propertySet(new Command(), Property.CC, ENABLED), 0)
                : fetched(rdma, blocks(Opcode.READ, 1), 512);
        return List.of(connect, new Capsule(next, NONE));
    }

    private static List<byte[]> write(boolean rdma, List<Consumer<TargetSeeds>> conversations) {
        List<byte[]> seeds = new ArrayList<>();
        for (Consumer<TargetSeeds> conversation : conversations) {
            int device = rdma ? seeds.size() / 2 % 8 * TargetFixture.NEXT_DEVICE : 0;
            for (TargetSeeds seed : List.of(
                    new TargetSeeds(rdma, device, 0),
                    new TargetSeeds(
                            rdma, device | TargetFixture.IWARP_OR_FRAGMENTS | TargetFixture.SMALL_MEMLOCK, 3))) {
                conversation.accept(seed);
                seeds.add(seed.toBytes());
            }
        }
        return seeds;
    }

    private byte[] toBytes() {
        return out.toBytes();
    }

    private void connectByHand() {
        for (int queueId = 0; queueId < 2; queueId++) {
            step(Step.OPEN, queueId)
                    .sparse(handshake(rdma, queueId, 1, digests))
                    .u8(READS);
            for (Capsule capsule : start(rdma, queueId)) {
                send(queueId, capsule);
            }
        }
    }

    private void discover() {
        step(Step.OPEN, 0).sparse(handshake(rdma, 0, 0, digests)).u8(READS);
        send(0, connect(rdma, 0, 0, Nqn.DISCOVERY, TargetFixture.HOST_NQN, 0));
        send(0, Fabrics.propertySet(new Command(), Property.CC, ENABLED), 0);
        send(0, Admin.identify(new Command(), Admin.CNS_CONTROLLER, 0), Admin.IDENTIFY_BYTES);
        send(0, Admin.getLog(new Command(), Admin.LOG_DISCOVERY, 0, 0, 1024, false), 1024);
        send(0, Admin.getLog(new Command(), Admin.LOG_DISCOVERY, 0, 1024, 2048, false), 2048);
        send(0, new Command().reset(Opcode.KEEP_ALIVE, 0), 0);
    }

    private void identify() {
        openAdmin();
        for (int property : new int[] {Property.CAP, Property.VS, Property.CC, Property.CSTS}) {
            send(0, Fabrics.propertyGet(new Command(), property), 0);
        }
        for (int cns : new int[] {0, 1, 2, 3, 5, 6}) {
            int nsid = cns == Admin.CNS_CONTROLLER || cns == Admin.CNS_COMMAND_SET_CONTROLLER ? 0 : 1;
            send(0, Admin.identify(new Command(), cns, nsid), Admin.IDENTIFY_BYTES);
        }
    }

    private void readLogs() {
        openAdmin();
        for (int log : new int[] {1, 2, 3, 4, 5, Admin.LOG_ANA}) {
            send(0, Admin.getLog(new Command(), log, Command.ALL_NAMESPACES, 0, 512, false), 512);
        }
    }

    private void useFeatures() {
        openAdmin();
        send(0, Admin.setFeature(new Command(), Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(2)), 0);
        send(0, Admin.setFeature(new Command(), Admin.FEATURE_KEEP_ALIVE, 30_000), 0);
        for (int feature : new int[] {1, 2, 4, 5, 6, 7, 0x0A, 0x0B, 0x0F}) {
            send(0, Admin.getFeature(new Command(), feature), 0);
        }
        send(0, Admin.getFeature(new Command(), Admin.FEATURE_HOST_ID).dwords10And11(Admin.FEATURE_HOST_ID, 1), 16);
    }

    private void receiveEvents() {
        openAdmin();
        send(0, Admin.setFeature(new Command(), Admin.FEATURE_ASYNC_EVENTS, 0x900), 0);
        send(0, new Command().reset(Opcode.ASYNC_EVENT_REQUEST, 0), 0);
        step(Step.REPEAT, 0).u8(2);
        step(Step.NAMESPACE_CHANGE, 0);
        step(Step.ANA_CHANGE, 0).u8(1);
        send(0, Admin.getLog(new Command(), Admin.LOG_CHANGED_NAMESPACES, -1, 0, 4096, false), 4096);
        send(0, new Command().reset(Opcode.ABORT, 0), 0);
    }

    private void transfer() {
        openIo();
        sendInCapsule(blocks(Opcode.WRITE, 1), new byte[512]);
        send(1, blocks(Opcode.WRITE, 64), 64 * 512);
        step(Step.DATA, 1).u16(4096).u16(0);
        step(Step.DATA, 1).u16(0).u16(0);
        send(1, blocks(Opcode.READ, 8), 8 * 512);
        send(1, new Command().reset(Opcode.FLUSH, 1), 0);
    }

    private void manageBlocks() {
        step(Step.NAMESPACE_CHANGE, 0);
        openIo();
        byte[] ranges = new byte[2 * Io.RANGE_BYTES];
        Io.putRange(MemorySegment.ofArray(ranges), 0, 8, 8);
        Io.putRange(MemorySegment.ofArray(ranges), Io.RANGE_BYTES, 100, 1);
        sendInCapsule(Io.deallocate(new Command(), 1, 2), ranges);
        send(1, new Capsule(fetched(rdma, Io.deallocate(new Command(), 1, 2), ranges.length), ranges));
        step(Step.DATA, 1).u16(0).u16(0);
        send(1, blocks(Opcode.WRITE_ZEROES, 16), 0);
        send(1, Io.blocks(new Command(), Opcode.READ, 2, 0, 1, false), 4096);
        send(1, new Command().reset(Opcode.FLUSH, 2), 0);
    }

    private void compareAndCopy() {
        openIo();
        sendInCapsule(blocks(Opcode.COMPARE, 1), new byte[512]);
        sendInCapsule(blocks(Opcode.COMPARE, 1).fuse(Command.FUSE_FIRST), new byte[512]);
        sendInCapsule(blocks(Opcode.WRITE, 1).fuse(Command.FUSE_SECOND), new byte[512]);
        byte[] ranges = new byte[2 * Copy.RANGE_BYTES];
        Copy.putRange(MemorySegment.ofArray(ranges), 0, 8, 8);
        Copy.putRange(MemorySegment.ofArray(ranges), Copy.RANGE_BYTES, 100, 1);
        sendInCapsule(Copy.command(new Command(), 1, 1000, 2, false), ranges);
    }

    private void reserve() {
        openIo();
        byte[] newKey = new byte[16];
        newKey[8] = 5;
        byte[] key = Arrays.copyOfRange(newKey, 8, 24);
        int type = ReservationState.EXCLUSIVE_ACCESS << 8;
        sendInCapsule(new Command().reset(Opcode.RESERVATION_REGISTER, 1), newKey);
        sendInCapsule(new Command().reset(Opcode.RESERVATION_ACQUIRE, 1).dwords10And11(type), key);
        send(1, ReservationStatus.command(new Command(), 1, 128), 128);
        sendInCapsule(new Command().reset(Opcode.RESERVATION_RELEASE, 1).dwords10And11(type), Arrays.copyOf(key, 8));
        send(0, Admin.getLog(new Command(), 0x80, 0, 0, ReservationLog.BYTES, false), ReservationLog.BYTES);
    }

    private void fillQueue() {
        openIo();
        step(Step.SLOW_DISK, 0).u8(12);
        step(Step.STALL, 1).u8(1);
        send(1, blocks(Opcode.READ, 16), 16 * 512);
        step(Step.REPEAT, 1).u8(ENTRIES - 2);
        step(Step.WAIT, 0).u8(4);
        step(Step.STALL, 1).u8(0);
    }

    private void reset() {
        openIo();
        step(Step.SLOW_DISK, 0).u8(18);
        send(1, blocks(Opcode.WRITE_ZEROES, 1), 0);
        send(0, VendorExtension.endController(new Command(), 1, 1), 0);
        send(0, Fabrics.propertySet(new Command(), Property.CC, Property.CC_ENTRY_SIZES), 0);
        step(Step.WAIT, 0).u8(9);
        send(0, Fabrics.propertySet(new Command(), Property.CC, ENABLED), 0);
        send(0, Fabrics.propertySet(new Command(), Property.CC, ENABLED | Property.CC_SHUTDOWN_NORMAL), 0);
        step(Step.CLOSE, 0);
    }

    private void stopResponding() {
        openIo();
        step(Step.STALL, 1).u8(1);
        send(1, blocks(Opcode.WRITE, 16), 16 * 512);
        step(Step.WAIT, 0).u8(16);
        step(Step.CUT, 1);
    }

    private void terminate() {
        openAdmin();
        byte[] pdu = new byte[TcpPdu.SHORT_BYTES];
        TcpPdu.putTerminate(MemorySegment.ofArray(pdu), 0, TcpPdu.H2C_TERMINATE, 1, 4, MemorySegment.ofArray(NONE));
        step(Step.RAW, 0).sparse(pdu);
    }

    /** The reply is well-formed, but made without the key. */
    private byte[] authenticate(DhGroup group) {
        step(Step.OPEN, 0).sparse(handshake(rdma, 0, 0, digests)).u8(READS);
        send(0, connect(rdma, 0, 0, TargetFixture.NQN, TargetFixture.HOST_NQN, 0));
        byte[] publicValue = new byte[group.sizeBytes];
        Arrays.fill(publicValue, Math.max(publicValue.length - 1, 0), publicValue.length, (byte) 4);
        for (Message message : List.of(
                new Message.Negotiate(1, 0, List.of(1, 2, 3), List.of(0, 1)),
                new Message.Reply(1, new byte[32], 1, new byte[32], publicValue))) {
            byte[] data = MessageCodec.encode(message);
            send(
                    0,
                    carrying(
                            rdma,
                            Fabrics.authentication(new Command(), Fabrics.AUTHENTICATION_SEND, data.length),
                            data));
            step(Step.WAIT, 0).u8(1);
            send(0, Fabrics.authentication(new Command(), Fabrics.AUTHENTICATION_RECEIVE, 4096), 4096);
        }
        return toBytes();
    }

    private void openAdmin() {
        step(Step.CONNECT, 0).u8(digests);
    }

    private void openIo() {
        openAdmin();
        step(Step.CONNECT, 1).u8(digests);
    }

    private void sendInCapsule(Command command, byte[] data) {
        Command described =
                hasInCapsuleData ? command.sgl(Sgl.IN_CAPSULE, data.length) : fetched(rdma, command, data.length);
        send(1, new Capsule(described, data));
    }

    private void send(int connection, Command command, int lengthBytes) {
        send(connection, new Capsule(fetched(rdma, command, lengthBytes), NONE));
    }

    private void send(int connection, Capsule capsule) {
        byte[] entry = new byte[Command.BYTES];
        lastId += 64;
        capsule.command().id(lastId).writeTo(MemorySegment.ofArray(entry), 0);
        step(Step.COMMAND, connection).bytes(entry).sparse(capsule.data()).u16(0);
    }

    private Input.Writer step(Step step, int connection) {
        return out.u8(step.ordinal()).u8(connection);
    }

    private static Capsule connect(
            boolean rdma, int queueId, int controllerId, String nqn, String hostNqn, int keepAliveMillis) {
        byte[] data = new byte[ConnectData.BYTES];
        UUID hostId = new UUID(1, hostNqn.hashCode());
        new ConnectData(hostId, queueId == 0 ? ConnectData.ANY_CONTROLLER : controllerId, nqn, hostNqn)
                .writeTo(MemorySegment.ofArray(data));
        return carrying(rdma, Fabrics.connect(new Command(), queueId, ENTRIES, keepAliveMillis, true), data);
    }

    private static Capsule carrying(boolean rdma, Command command, byte[] data) {
        return new Capsule(rdma ? command.keyedSgl(0, data.length, 0) : command.sgl(Sgl.IN_CAPSULE, data.length), data);
    }

    private static Command blocks(int opcode, int count) {
        return Io.blocks(new Command(), opcode, 1, 8, count, false);
    }

    /** Describes data that the transport moves outside the capsule. */
    private static Command fetched(boolean rdma, Command command, int lengthBytes) {
        return rdma ? command.keyedSgl(0, lengthBytes, 0) : command.sgl(Sgl.TRANSPORT, lengthBytes);
    }
}
