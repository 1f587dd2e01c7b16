package io.nvmf4j.target.testing;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.nvm.Copy;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.testing.FakeQueue.Call;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.UUID;

/** Plays a host on a {@link TargetBench}, one step at a time. */
public final class FakeHost {
    public static final String NQN = "nqn.2026-12.org.example:host";
    public static final int ENABLED = Property.CC_ENTRY_SIZES | Property.CC_ENABLE;

    private final TargetBench bench;
    public String hostNqn = NQN;
    public UUID hostId = new UUID(1, 1);
    public String subsystem = TargetBench.NQN;
    public String address = "127.0.0.1";
    public int port = 1;
    public int keepAliveMillis;
    public int controllerId = ConnectData.ANY_CONTROLLER;
    public FakeQueue admin;
    public FakeQueue io;

    public FakeHost(TargetBench bench) {
        this.bench = bench;
    }

    public Call connect(FakeQueue queue, int queueId, int entries) {
        byte[] data = new byte[ConnectData.BYTES];
        new ConnectData(hostId, controllerId, subsystem, hostNqn).writeTo(MemorySegment.ofArray(data));
        return queue.send(Fabrics.connect(new Command(), queueId, entries, keepAliveMillis, true), data);
    }

    public Call connectAdmin() {
        admin = FakeQueue.open(bench, address, port, 0, 32);
        return connect(admin, 0, 32);
    }

    public Call connectIo(int queueId) {
        io = FakeQueue.open(bench, address, port, queueId, 32);
        return connect(io, queueId, 32);
    }

    public FakeHost enable() {
        controllerId = (int) connectAdmin().result();
        configure(ENABLED);
        return this;
    }

    public FakeHost ready() {
        enable().connectIo(1).result();
        return this;
    }

    public void configure(int value) {
        admin.send(Fabrics.propertySet(new Command(), Property.CC, value)).result();
    }

    public long status() {
        return admin.send(Fabrics.propertyGet(new Command(), Property.CSTS)).result();
    }

    public Call identify(int cns, int nsid) {
        return admin.send(Admin.identify(new Command(), cns, nsid), new byte[Admin.IDENTIFY_BYTES]);
    }

    public Call log(int logId, long offset, int length) {
        return admin.send(
                Admin.getLog(new Command(), logId, Command.ALL_NAMESPACES, offset, length, false), new byte[length]);
    }

    public Call setFeature(int id, int value) {
        return admin.send(Admin.setFeature(new Command(), id, value));
    }

    public Call askForEvent() {
        return admin.send(new Command().reset(Opcode.ASYNC_EVENT_REQUEST, 0));
    }

    public Call keepAlive() {
        return admin.send(new Command().reset(Opcode.KEEP_ALIVE, 0));
    }

    public Call read(int nsid, long firstBlock, int blocks) {
        return io.send(
                Io.blocks(new Command(), Opcode.READ, nsid, firstBlock, blocks, false), new byte[blocks * Disk.BLOCK]);
    }

    public Call write(long firstBlock, int blocks, int value) {
        return io.send(Io.blocks(new Command(), Opcode.WRITE, 1, firstBlock, blocks, false), filled(blocks, value));
    }

    /** Each block is a range of its own. */
    public Call discard(long... blocks) {
        byte[] ranges = new byte[blocks.length * Io.RANGE_BYTES];
        for (int i = 0; i < blocks.length; i++) {
            Io.putRange(MemorySegment.ofArray(ranges), (long) i * Io.RANGE_BYTES, blocks[i], 1);
        }
        return io.send(Io.deallocate(new Command(), 1, blocks.length), ranges);
    }

    public Call copy(long destination, long... firstAndCount) {
        byte[] ranges = new byte[firstAndCount.length / 2 * Copy.RANGE_BYTES];
        for (int i = 0; i < firstAndCount.length; i += 2) {
            Copy.putRange(MemorySegment.ofArray(ranges), i * 16L, firstAndCount[i], (int) firstAndCount[i + 1]);
        }
        return io.send(Copy.command(new Command(), 1, destination, firstAndCount.length / 2, false), ranges);
    }

    public Call compare(long firstBlock, byte[] data) {
        return io.send(Io.blocks(new Command(), Opcode.COMPARE, 1, firstBlock, data.length / Disk.BLOCK, false), data);
    }

    public Call flush() {
        return io.send(new Command().reset(Opcode.FLUSH, 1));
    }

    public static byte[] filled(int blocks, int value) {
        byte[] data = new byte[blocks * Disk.BLOCK];
        Arrays.fill(data, (byte) value);
        return data;
    }
}
