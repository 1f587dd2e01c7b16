package io.nvmf4j.daemon.storage;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;

class StateDirectoryTest {
    @Test
    void theStateDirectoryFollowsSystemdThenXdg() {
        Map<String, String> environment = new HashMap<>();
        environment.put("HOME", "/home/u");
        environment.put("XDG_STATE_HOME", "relative");
        assertThat(StateDirectory.byDefault(environment)).hasToString("/home/u/.local/state/nvmf4j");
        environment.put("XDG_STATE_HOME", "/state");
        assertThat(StateDirectory.byDefault(environment)).hasToString("/state/nvmf4j");
        environment.put("STATE_DIRECTORY", "/var/lib/one:/var/lib/two");
        assertThat(StateDirectory.byDefault(environment)).hasToString("/var/lib/one");
    }
}
