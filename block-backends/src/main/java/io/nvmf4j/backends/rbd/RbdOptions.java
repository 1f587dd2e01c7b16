package io.nvmf4j.backends.rbd;

import io.nvmf4j.proto.Text;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** How an image is opened. A null setting is left to Ceph's configuration. */
public record RbdOptions(
        ImageName name,
        @Nullable Path configFile,
        String user,
        @Nullable Path keyring,
        int blockSize,
        boolean readOnly,
        Gateway gateway) {

    String displayName() {
        return "Ceph image " + Text.quote(name.toString());
    }
}
