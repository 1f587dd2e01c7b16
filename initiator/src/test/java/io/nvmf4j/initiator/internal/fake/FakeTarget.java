package io.nvmf4j.initiator.internal.fake;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.nvm.Io;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;

/** Another vendor's target, with 512-byte blocks. A test changes its fields, and holds or answers commands itself. */
public final class FakeTarget {
    static final int BLOCK = 512;

    public final MemorySegment controller = page();
    public final MemorySegment namespace = page();
    public final List<FakeSession> sessions = new ArrayList<>();
    public final List<Call> calls = new ArrayList<>();
    final List<String> violations = new ArrayList<>();
    final byte[] disk;
    public UUID uuid = new UUID(1, 1);
    public int anaState = AnaLog.OPTIMIZED;
    public int grantedQueues = 128;
    public long keepAliveMillis = 5000;
    public boolean listening = true;
    public boolean takesIoQueues = true;

    /** Sees each command first. If it returns true, the test answers the command, or leaves it unanswered. */
    public Predicate<Call> script = _ -> false;

    FakeTarget(byte[] disk) {
        this.disk = disk;
        IdentifyController.VER.set(controller, Property.version(1, 3));
        IdentifyController.MDTS.set(controller, 2);
        IdentifyController.KAS.set(controller, 10);
        IdentifyController.VWC.set(controller, 1);
        IdentifyController.CMIC.set(controller, IdentifyController.CMIC_ANA);
        IdentifyController.NANAGRPID.set(controller, 1);
        IdentifyController.OAES.set(controller, AsyncEvent.NAMESPACES_CHANGED.bit() | AsyncEvent.ANA_CHANGED.bit());
        IdentifyController.ONCS.set(
                controller, IdentifyController.ONCS_WRITE_ZEROES | IdentifyController.ONCS_DATASET_MANAGEMENT);
        IdentifyNamespace.NSZE.set(namespace, disk.length / BLOCK);
        IdentifyNamespace.NCAP.set(namespace, disk.length / BLOCK);
        IdentifyNamespace.ANAGRPID.set(namespace, 1);
        IdentifyNamespace.setBlockSize(namespace, BLOCK);
    }

    /** Advertises the vendor-specific fields of an nvmf4j target. */
    public void actAsNvmf4j(long instance, UUID storageLock, UUID cacheEpoch) {
        VendorExtension.advertise(controller);
        VendorExtension.INSTANCE.set(controller, instance);
        VendorExtension.STORAGE_LOCK.setUuid(namespace, storageLock);
        VendorExtension.CACHE_EPOCH.setUuid(namespace, cacheEpoch);
    }

    /** Leaves the next such I/O command unanswered. */
    public CompletableFuture<Call> holdNext(int opcode) {
        CompletableFuture<Call> held = new CompletableFuture<>();
        script = call -> call.isIo(opcode) && held.complete(call);
        return held;
    }

    public List<Call> io(int opcode) {
        return calls.stream().filter(call -> call.isIo(opcode)).toList();
    }

    public void abort() {
        sessions.forEach(FakeSession::abort);
    }

    public void raise(AsyncEvent event) {
        sessions.getLast().eventRequest.answer(Status.SUCCESS, event.result(), null);
    }

    void require(boolean condition, String rule) {
        if (!condition) {
            violations.add(rule);
        }
    }

    void receive(FakeSession session, FakeSession.FakeQueue queue, Slot slot) {
        Call call = new Call(session, queue, slot);
        calls.add(call);
        if (!script.test(call)) {
            call.run();
        }
    }

    private static MemorySegment page() {
        return MemorySegment.ofArray(new byte[Admin.IDENTIFY_BYTES]);
    }

    /** A command with a copy of its data, so that it can still run after its connection has gone. */
    public final class Call {
        public final FakeSession session;
        public final FakeSession.FakeQueue queue;
        public final Command command = new Command();

        private final Slot slot;
        private final byte[] data;

        Call(FakeSession session, FakeSession.FakeQueue queue, Slot slot) {
            this.session = session;
            this.queue = queue;
            this.slot = slot;
            this.data = slot.data.isEmpty() || !slot.command.sendsData()
                    ? null
                    : slot.data.slice().toArray(Wire.U8);
            command.copyFrom(slot.command);
        }

        /** Where its data is, until it is answered. */
        public Region region() {
            return slot.data.region();
        }

        public boolean isIo(int opcode) {
            return queue.settings.queueId() > 0 && command.opcode() == opcode;
        }

        public boolean isAdmin(int opcode) {
            return queue.settings.queueId() == 0 && command.opcode() == opcode;
        }

        /** Returns true, for a script. */
        public boolean answer(int status, long result, MemorySegment reply) {
            queue.respond(slot, status, result, reply);
            return true;
        }

        public boolean refuse(int status) {
            return answer(status, 0, null);
        }

        public void run() {
            if (command.isFabrics()) {
                answer(Status.SUCCESS, fabrics(), null);
            } else if (queue.settings.queueId() > 0) {
                runIo();
            } else if (command.opcode() == Opcode.ASYNC_EVENT_REQUEST) {
                session.eventRequest = this;
            } else if (command.opcode() == Opcode.GET_FEATURES) {
                answer(Status.SUCCESS, keepAliveMillis, null);
            } else {
                answer(Status.SUCCESS, Admin.encodeQueueCount(grantedQueues), adminData());
            }
        }

        private long fabrics() {
            if (command.fabricsType() == Fabrics.CONNECT) {
                return sessions.indexOf(session) + 1L;
            } else if (command.fabricsType() == Fabrics.PROPERTY_SET) {
                session.configuration = (int) Fabrics.propertyValue(command);
            } else if (Fabrics.propertyOffset(command) == Property.CAP) {
                return Property.capabilities(32, Duration.ofSeconds(1));
            }
            return (session.configuration & Property.CC_ENABLE)
                    | (session.configuration & Property.CC_SHUTDOWN_MASK) >> 11;
        }

        private MemorySegment adminData() {
            if (command.opcode() == Opcode.GET_LOG_PAGE) {
                return new AnaLog(0, List.of(new AnaLog.Group(1, anaState, List.of()))).encode();
            } else if (command.opcode() != Opcode.IDENTIFY) {
                return null;
            }
            MemorySegment page = page();
            switch (Admin.cns(command)) {
                case Admin.CNS_CONTROLLER -> page.copyFrom(controller);
                case Admin.CNS_NAMESPACE -> page.copyFrom(namespace);
                case Admin.CNS_NAMESPACE_IDS -> new NamespaceIds(uuid, null, 0).writeTo(page);
                case Admin.CNS_ACTIVE_NAMESPACES -> page.set(Wire.LE32, 0, 1);
                default -> {}
            }
            return page;
        }

        private void runIo() {
            if (anaState == AnaLog.INACCESSIBLE) {
                refuse(Status.ANA_INACCESSIBLE);
                return;
            }
            int at = (int) Io.firstBlock(command) * BLOCK;
            int end = at + Io.blockCount(command) * BLOCK;
            if (command.opcode() == Opcode.WRITE) {
                System.arraycopy(data, 0, disk, at, end - at);
            } else if (command.opcode() == Opcode.WRITE_ZEROES) {
                Arrays.fill(disk, at, end, (byte) 0);
            }
            answer(
                    Status.SUCCESS,
                    0,
                    command.opcode() == Opcode.READ ? MemorySegment.ofArray(Arrays.copyOfRange(disk, at, end)) : null);
        }
    }
}
