package io.nvmf4j.target.engine;

import io.nvmf4j.proto.Admin;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.ConnectData;
import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.Io;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Property;
import io.nvmf4j.target.engine.Link.Call;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.UUID;

/** Plays a host on a {@link Bench}, one step at a time. */
final class Host {
    static final String NQN = "nqn.2026-12.org.example:host";
    static final int ENABLED = Property.CC_ENTRY_SIZES | Property.CC_ENABLE;

    private final Bench bench;
    String hostNqn = NQN;
    UUID hostId = new UUID(1, 1);
    String subsystem = Bench.NQN;
    String address = "127.0.0.1";
    int port = 1;
    int keepAliveMillis;
    int controllerId = ConnectData.ANY_CONTROLLER;
    Link admin;
    Link io;

    Host(Bench bench) {
        this.bench = bench;
    }

    Call connect(Link link, int queueId, int entries) {
        byte[] data = new byte[ConnectData.BYTES];
        new ConnectData(hostId, controllerId, subsystem, hostNqn).writeTo(MemorySegment.ofArray(data));
        return link.send(Fabrics.connect(new Command(), queueId, entries, keepAliveMillis, true), data);
    }

    Call connectAdmin() {
        admin = Link.open(bench, address, port, 0, 32);
        return connect(admin, 0, 32);
    }

    Call connectIo(int queueId) {
        io = Link.open(bench, address, port, queueId, 32);
        return connect(io, queueId, 32);
    }

    Host enable() {
        controllerId = (int) connectAdmin().result();
        configure(ENABLED);
        return this;
    }

    Host ready() {
        enable().connectIo(1).result();
        return this;
    }

    void configure(int value) {
        admin.send(Fabrics.propertySet(new Command(), Property.CC, value)).result();
    }

    long status() {
        return admin.send(Fabrics.propertyGet(new Command(), Property.CSTS)).result();
    }

    Call identify(int cns, int nsid) {
        return admin.send(Admin.identify(new Command(), cns, nsid), new byte[Admin.IDENTIFY_BYTES]);
    }

    Call log(int logId, long offset, int length) {
        return admin.send(
                Admin.getLog(new Command(), logId, Command.ALL_NAMESPACES, offset, length, false), new byte[length]);
    }

    Call setFeature(int id, int value) {
        return admin.send(Admin.setFeature(new Command(), id, value));
    }

    Call askForEvent() {
        return admin.send(new Command().reset(Opcode.ASYNC_EVENT_REQUEST, 0));
    }

    Call keepAlive() {
        return admin.send(new Command().reset(Opcode.KEEP_ALIVE, 0));
    }

    Call read(int nsid, long firstBlock, int blocks) {
        return io.send(
                Io.blocks(new Command(), Opcode.READ, nsid, firstBlock, blocks, false), new byte[blocks * Disk.BLOCK]);
    }

    Call write(long firstBlock, int blocks, int value) {
        return io.send(Io.blocks(new Command(), Opcode.WRITE, 1, firstBlock, blocks, false), filled(blocks, value));
    }

    /** Each block is a range of its own. */
    Call discard(long... blocks) {
        byte[] ranges = new byte[blocks.length * Io.RANGE_BYTES];
        for (int i = 0; i < blocks.length; i++) {
            Io.putRange(MemorySegment.ofArray(ranges), (long) i * Io.RANGE_BYTES, blocks[i], 1);
        }
        return io.send(Io.deallocate(new Command(), 1, blocks.length), ranges);
    }

    Call flush() {
        return io.send(new Command().reset(Opcode.FLUSH, 1));
    }

    static byte[] filled(int blocks, int value) {
        byte[] data = new byte[blocks * Disk.BLOCK];
        Arrays.fill(data, (byte) value);
        return data;
    }
}
