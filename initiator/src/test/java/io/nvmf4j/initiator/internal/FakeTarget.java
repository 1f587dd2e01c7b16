package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Admin;
import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Extension;
import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.IdentifyController;
import io.nvmf4j.proto.IdentifyNamespace;
import io.nvmf4j.proto.Io;
import io.nvmf4j.proto.NamespaceIds;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Property;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;

/** Another vendor's target, with 512-byte blocks. A test changes its fields, and holds or answers commands itself. */
final class FakeTarget {
    static final int BLOCK = 512;

    final MemorySegment controller = page();
    final MemorySegment namespace = page();
    final List<FakeSession> sessions = new ArrayList<>();
    final List<Call> calls = new ArrayList<>();
    final List<String> breaches = new ArrayList<>();
    final byte[] disk;
    UUID uuid = new UUID(1, 1);
    int anaState = AnaLog.OPTIMIZED;
    int grantedQueues = 128;
    long keepAliveMillis = 5000;
    boolean listening = true;
    boolean takesIoQueues = true;

    /** Sees each command first. If it returns true, the command is the test's to answer or not. */
    Predicate<Call> script = _ -> false;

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

    /** Poses as nvmf4j's own target. */
    void pose(long instance, UUID storageLock, UUID cacheEpoch) {
        Extension.advertise(controller);
        Extension.INSTANCE.set(controller, instance);
        Extension.STORAGE_LOCK.setUuid(namespace, storageLock);
        Extension.CACHE_EPOCH.setUuid(namespace, cacheEpoch);
    }

    /** Leaves the next such I/O command unanswered. */
    CompletableFuture<Call> holdNext(int opcode) {
        CompletableFuture<Call> held = new CompletableFuture<>();
        script = call -> call.isIo(opcode) && held.complete(call);
        return held;
    }

    List<Call> io(int opcode) {
        return calls.stream().filter(call -> call.isIo(opcode)).toList();
    }

    void cut() {
        sessions.forEach(FakeSession::cut);
    }

    void raise(AsyncEvent event) {
        sessions.getLast().eventRequest.answer(Status.SUCCESS, event.result(), null);
    }

    void require(boolean condition, String rule) {
        if (!condition) {
            breaches.add(rule);
        }
    }

    void receive(FakeSession session, FakeSession.Line line, Slot slot) {
        Call call = new Call(session, line, slot);
        calls.add(call);
        if (!script.test(call)) {
            call.run();
        }
    }

    private static MemorySegment page() {
        return MemorySegment.ofArray(new byte[Admin.IDENTIFY_BYTES]);
    }

    /** A command with a copy of its data, so that it can still run after its connection has gone. */
    final class Call {
        final FakeSession session;
        final FakeSession.Line line;
        final Command command = new Command();

        private final Slot slot;
        private final byte[] data;

        Call(FakeSession session, FakeSession.Line line, Slot slot) {
            this.session = session;
            this.line = line;
            this.slot = slot;
            this.data = slot.data.isEmpty() || !slot.command.sendsData()
                    ? null
                    : slot.data.slice().toArray(Wire.U8);
            command.copyFrom(slot.command);
        }

        boolean isIo(int opcode) {
            return line.settings.queueId() > 0 && command.opcode() == opcode;
        }

        boolean isAdmin(int opcode) {
            return line.settings.queueId() == 0 && command.opcode() == opcode;
        }

        /** Returns true, for a script. */
        boolean answer(int status, long result, MemorySegment reply) {
            line.respond(slot, status, result, reply);
            return true;
        }

        boolean refuse(int status) {
            return answer(status, 0, null);
        }

        void run() {
            if (command.isFabrics()) {
                answer(Status.SUCCESS, fabrics(), null);
            } else if (line.settings.queueId() > 0) {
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
