package io.nvmf4j.initiator.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** An ANA log that is longer than one read. */
class ManyAnaGroupsTest extends OnFakeMachine {
    private static final int GROUPS = 2000;

    /** Some targets list the namespaces although they were asked not to. */
    @ParameterizedTest
    @CsvSource({"1, 0", "511, 0", "512, 0", "1023, 0", "1024, 0", "2000, 0", "455, 1", "456, 1", "2000, 1", "3, 5000"})
    void findsTheGroupWhereverItLies(int group, int namespacesInEach) {
        serveLog(group, group > 3 ? GROUPS : 3, namespacesInEach, true);
        open();
        assertThat(state()).isEqualTo(State.NON_OPTIMIZED);
        assertThat(target.calls.stream().filter(call -> call.isAdmin(Opcode.GET_LOG_PAGE)))
                .as("only the first read clears the event")
                .allMatch(call -> Admin.retainsEvent(call.command) == (Admin.logOffsetBytes(call.command) > 0));
    }

    @ParameterizedTest
    @CsvSource({"2, 1", "2001, 2000"})
    void takesAMissingGroupAsInaccessible(int group, int groups) {
        serveLog(group, groups, 0, true);
        open();
        assertThat(state()).isEqualTo(State.INACCESSIBLE);
    }

    @Test
    void takesAGroupBeyondTheFirstReadAsInaccessibleIfOffsetsAreRefused() {
        serveLog(600, GROUPS, 0, false);
        open();
        assertThat(state()).isEqualTo(State.INACCESSIBLE);
    }

    /** The namespace's group is non-optimized, and all others are optimized. */
    private void serveLog(int group, int groups, int namespacesInEach, boolean takesOffsets) {
        IdentifyController.NANAGRPID.set(target.controller, groups);
        IdentifyNamespace.ANAGRPID.set(target.namespace, group);
        MemorySegment log = new AnaLog(
                        0,
                        IntStream.rangeClosed(1, groups)
                                .mapToObj(id -> new AnaLog.Group(
                                        id,
                                        id == group ? AnaLog.NON_OPTIMIZED : AnaLog.OPTIMIZED,
                                        Collections.nCopies(namespacesInEach, id)))
                                .toList())
                .encode();
        target.script = call -> {
            long offset = Admin.logOffsetBytes(call.command);
            return call.isAdmin(Opcode.GET_LOG_PAGE)
                    && (offset == 0 || takesOffsets
                            ? call.answer(Status.SUCCESS, 0, log.asSlice(offset))
                            : call.refuse(Status.INVALID_FIELD));
        };
    }
}
