package io.nvmf4j.core.trace;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.fabrics.TransportType;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class TraceRingTest {
    private static final InetSocketAddress ANY = new InetSocketAddress(0);

    private final TraceRing ring = new TraceRing(4);
    private final TraceRing.Entry entry = new TraceRing.Entry(Arena.ofAuto().allocate(Command.BYTES));

    @Test
    void whileTheWriterIsStuckTheOldestRecordsAreLostAndCounted() {
        IntStream.range(0, 10).forEach(i -> flow(0).note("" + i));

        List<String> notes = new ArrayList<>();
        while (ring.take(entry)) {
            notes.add(entry.note);
        }
        assertThat(notes).containsExactly("6", "7", "8", "9");
        assertThat(ring.takeLost()).isEqualTo(6);
        assertThat(ring.takeLost()).isZero();
    }

    @Test
    void eachRecordOfRacingThreadsComesWholeAndInOrderOrIsCounted() {
        int each = 200_000;
        List<Thread> adders = IntStream.range(0, 3)
                .mapToObj(queue -> Thread.ofPlatform().start(() -> {
                    QueueTrace flow = flow(queue);
                    Command command = new Command();
                    for (int i = 1; i <= each; i++) {
                        ring.add(flow, command.reset(queue, i).dwords12And13(i));
                    }
                }))
                .toList();

        Command seen = new Command();
        int[] last = new int[adders.size()];
        long taken = 0;
        for (boolean adding = true; adding; ) {
            adding = adders.stream().anyMatch(Thread::isAlive);
            for (; ring.take(entry); taken++) {
                seen.readFrom(entry.capsule, 0);
                assertThat(seen.opcode()).isEqualTo(entry.queue.queueId);
                assertThat(seen.nsid()).isEqualTo(seen.dword12()).isGreaterThan(last[seen.opcode()]);
                last[seen.opcode()] = seen.nsid();
            }
        }
        assertThat(taken + ring.takeLost()).isEqualTo((long) adders.size() * each);
    }

    private QueueTrace flow(int queueId) {
        return new QueueTrace(ring, TransportType.TCP, ANY, ANY, queueId, 2);
    }
}
