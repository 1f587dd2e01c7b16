package io.nvmf4j.daemon.reload;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** What is refused before anything changes, and what is applied in part. */
class ReconcilerTest extends ReloadFixture {
    private static final String EMPTY = LISTENER + subsystem("vol");

    @Test
    void anExtensionThatFailsAllTheSameIsNotCalledARefusal() throws Exception {
        start(openerWith(Map.of("fixed", Backends.memory(4096))), EMPTY);

        ReloadResult result =
                apply(EMPTY, namespace(1, file("first", 4096), "size = '2M'"), namespace(2, "fixed", "size = '2M'"));

        assertThat(result.summary()).startsWith("reloaded in part");
        assertThat(result.errors()).singleElement().asString().contains("namespace 2 of vol", "cannot be resized");
        assertThat(reconciler.target().status().namespaces())
                .singleElement()
                .returns(2L << 20, NamespaceStatus::sizeBytes);
        assertThat(reconciler.storage().getLast().problem()).isPresent();
    }
}
