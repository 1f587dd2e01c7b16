package io.nvmf4j.initiator.internal.multipath;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.VendorExtension;
import java.time.Duration;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Another disk takes the nsid under the same identifiers. */
class ReplacedDiskTest extends OnFakeMachine {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void tellsOnlyAnNvmf4jTargetThatItChecksIdentity(boolean isNvmf4j) {
        if (isNvmf4j) {
            reportReplacements(target, 1, 0);
        }
        open();
        target.abort();
        machine.result(read());
        assertThat(target.calls)
                .filteredOn(call -> call.isAdmin(Opcode.IDENTIFY) && Admin.cns(call.command) != Admin.CNS_CONTROLLER)
                .isNotEmpty()
                .allMatch(call -> VendorExtension.checksIdentity(call.command) == isNvmf4j);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void givesUpWhenTheCountRises(boolean restarts) {
        reportReplacements(target, 1, 3);
        open();
        reportReplacements(target, restarts ? 2 : 1, 4);
        if (restarts) {
            target.abort();
        } else {
            target.raise(AsyncEvent.NAMESPACES_CHANGED);
        }
        machine.run(Duration.ofSeconds(1));

        machine.failure(write(1), ConnectionLostException.class);
        assertThat(target.io(Opcode.WRITE)).isEmpty();
        assertThat(device.paths().getFirst().detail())
                .contains("this is another disk: its storage was replaced while the target served it");
    }

    @Test
    void followsATargetThatBeginsToCountAgain() {
        reportReplacements(target, 1, 3);
        open();
        reportReplacements(target, 2, 0);
        target.abort();
        machine.result(read());

        reportReplacements(target, 2, 1);
        target.abort();
        machine.until(() -> state() == State.FAILED);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 9})
    void comparesEachTargetWithItsOwnCount(int secondCount) {
        options.addPath(SECOND);
        reportReplacements(target, 1, 5);
        reportReplacements(second, 2, secondCount);
        open();
        assertThat(device.paths()).extracting(PathStatus::state).containsOnly(State.OPTIMIZED);

        reportReplacements(second, 2, secondCount + 1);
        second.abort();
        machine.until(() -> device.paths().getLast().state() == State.FAILED);
        assertThat(state()).isEqualTo(State.OPTIMIZED);
    }

    @Test
    void checksAPathThatFirstConnectsAfterTheReplacement() {
        options.addPath(SECOND);
        reportReplacements(target, 1, 0);
        second.listening = false;
        open();
        reportReplacements(second, 2, 1);
        second.listening = true;
        machine.until(() -> device.paths().getLast().state() != State.RECONNECTING);
        assertThat(device.paths().getLast().detail()).contains("its storage was replaced");
    }

    private static void reportReplacements(FakeTarget which, long instance, long replacements) {
        which.actAsNvmf4j(instance, new UUID(7, 7), new UUID(1, 1));
        VendorExtension.REPLACEMENTS.set(which.namespace, replacements);
    }
}
