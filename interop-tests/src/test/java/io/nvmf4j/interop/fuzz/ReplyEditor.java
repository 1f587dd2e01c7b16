package io.nvmf4j.interop.fuzz;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.EventChannel;
import io.nvmf4j.rdma.verbs.Verbs;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.ListeningSocket;
import io.nvmf4j.tcp.socket.Sockets;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** Applies {@link Edits} between the target and the host. */
record ReplyEditor(TargetFixture target, Edits edits) {
    /** The kinds of message. A PDU's kind is its type, and the other kinds count up from these bases. */
    static final int CM_EVENT = 0x10;

    static final int RDMA_RESPONSE = 0x11;
    static final int IDENTIFY_PAGE = 0x20;
    static final int CHALLENGE = 0x2E;
    static final int PROOF = 0x2F;
    static final int LOG_PAGE = 0x30;
    static final int FABRICS_ANSWER = 0x50;
    static final int ADMIN_ANSWER = 0x80;
    static final int IO_ANSWER = 0xC0;

    /** A completion is edited as its 8-byte result followed by its status. */
    static final int STATUS_AT = 8;

    /** The target's sockets, whose PDUs are edited. */
    Sockets targetSockets() {
        return new Sockets() {
            @Override
            public ListeningSocket listen(InetSocketAddress address, int typeOfService) throws ErrnoException {
                return new Server(target.world.network.listen(address, typeOfService), edits);
            }

            @Override
            public TcpSocket connect(InetSocketAddress target, InetAddress source, int typeOfService) {
                throw new UnsupportedOperationException("a target does not connect");
            }
        };
    }

    /** The host's verbs, where the target's acceptance and its responses are edited. */
    Verbs hostVerbs() {
        return () -> new Channel(target.hostMachine.openChannel(), target, edits);
    }

    /** Edits an answer that the transport has matched to its command, so that an edit can be aimed at one command. */
    void onResponse(int queueId, Slot slot) {
        Command command = slot.command;
        if (Fabrics.isAuthentication(command) && !command.sendsData()) {
            MemorySegment message = slot.data.slice();
            message.copyFrom(edited(message.get(Wire.U8, 1) == 1 ? CHALLENGE : PROOF, message.toArray(Wire.U8)));
        } else if (queueId == 0 && !slot.data.isEmpty() && !command.sendsData()) {
            int kind = command.opcode() == Opcode.IDENTIFY
                    ? IDENTIFY_PAGE + Admin.cns(command) % 16
                    : LOG_PAGE + Admin.logId(command) % 16 + (Admin.logOffsetBytes(command) == 0 ? 0 : 16);
            MemorySegment page = slot.data.slice();
            page.copyFrom(edited(kind, page.toArray(Wire.U8)));
            if (kind == IDENTIFY_PAGE + Admin.CNS_CONTROLLER) {
                // A large KAS makes a fence wait very long, and rightly so. The fuzzer would report that as a hang.
                IdentifyController.KAS.set(page, Math.min(IdentifyController.KAS.get(page), 100));
            }
        }
        int kind = command.isFabrics()
                ? FABRICS_ANSWER + command.fabricsType() % 8 + (queueId == 0 ? 0 : 8)
                : (queueId == 0 ? ADMIN_ANSWER : IO_ANSWER) + command.opcode() % 64;
        byte[] bytes = new byte[STATUS_AT + Integer.BYTES];
        MemorySegment.ofArray(bytes).set(Wire.LE64, 0, slot.completion.result());
        MemorySegment.ofArray(bytes).set(Wire.LE32, STATUS_AT, slot.completion.status());
        MemorySegment answer = edited(kind, bytes);
        int status = answer.get(Wire.LE32, STATUS_AT) & 0x7FFF;
        slot.completion.set(answer.get(Wire.LE64, 0), 0, queueId, slot.completion.commandId(), status);
    }

    private MemorySegment edited(int kind, byte[] bytes) {
        return MemorySegment.ofArray(Arrays.copyOf(edits.apply(kind, bytes), bytes.length));
    }

    private record Channel(EventChannel real, TargetFixture target, Edits edits) implements EventChannel {
        @Override
        public CmEvent next() throws IOException {
            CmEvent event = real.next();
            if (event == null || event.type() != CmEvent.Type.ESTABLISHED) {
                return event;
            }
            target.targetDevice.queuePairs().forEach(far -> far.tamper(bytes -> edits.apply(RDMA_RESPONSE, bytes)));
            // The edited message is a status and then the private data. A status other than 0 is a rejection.
            byte[] data = event.privateData();
            byte[] bytes = ByteBuffer.allocate(Integer.BYTES + data.length)
                    .putInt(0)
                    .put(data)
                    .array();
            byte[] edited = edits.apply(CM_EVENT, bytes);
            int status =
                    MemorySegment.ofArray(Arrays.copyOf(edited, Integer.BYTES)).get(Wire.LE32, 0);
            return new CmEvent(
                    status == 0 ? event.type() : CmEvent.Type.REJECTED,
                    event.id(),
                    status,
                    Arrays.copyOfRange(edited, Math.min(Integer.BYTES, edited.length), edited.length),
                    event.initiatorDepth());
        }

        @Override
        public int fd() {
            return real.fd();
        }

        @Override
        public CmId createId() throws IOException {
            return real.createId();
        }

        @Override
        public void close() {
            real.close();
        }
    }

    private record Server(ListeningSocket real, Edits edits) implements ListeningSocket {
        @Override
        public TcpSocket accept() throws ErrnoException {
            TcpSocket socket = real.accept();
            return socket == null ? null : new Edited(socket, new PduStream(), edits);
        }

        @Override
        public int fd() {
            return real.fd();
        }

        @Override
        public InetSocketAddress address() {
            return real.address();
        }

        @Override
        public void close() {
            real.close();
        }
    }

    /** A socket that accepts every send in full, and resets the connection if the network has no room for it. */
    private record Edited(TcpSocket real, PduStream stream, Edits edits) implements TcpSocket {
        @Override
        public long send(IoVector from) {
            long takenBytes = 0;
            for (int i = 0; i < from.count(); i++) {
                stream.add(from.address(i), (int) from.lengthBytes(i));
                takenBytes += from.lengthBytes(i);
            }
            for (byte[] pdu; (pdu = stream.next()) != null; ) {
                for (byte[] rest = edits.apply(pdu[0], pdu); rest.length > 0; ) {
                    long result = PduStream.send(real, rest);
                    if (result <= 0) {
                        return -Errno.ECONNRESET;
                    }
                    rest = Arrays.copyOfRange(rest, (int) result, rest.length);
                }
            }
            return takenBytes;
        }

        @Override
        public long receive(IoVector into) {
            return real.receive(into);
        }

        @Override
        public int fd() {
            return real.fd();
        }

        @Override
        public InetSocketAddress local() {
            return real.local();
        }

        @Override
        public InetSocketAddress remote() {
            return real.remote();
        }

        @Override
        public void abort() {
            real.abort();
        }

        @Override
        public void close() {
            real.close();
        }
    }
}
