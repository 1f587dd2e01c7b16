package io.nvmf4j.backends;

import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.backends.rbd.Gateway;
import io.nvmf4j.backends.rbd.ImageName;
import io.nvmf4j.backends.rbd.RbdBackend;
import io.nvmf4j.backends.rbd.RbdOptions;
import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Describes a Ceph RBD image or snapshot, and opens it. One thread at a time may use it. */
public final class RbdBuilder {
    private final ImageName name;
    private @Nullable Path configFile;
    private String user = "admin";
    private @Nullable Path keyring;
    private int blockSize = BlockChecks.DEFAULT_BLOCK_SIZE;
    private boolean readOnly;

    RbdBuilder(String name) {
        this.name = ImageName.parse(name);
    }

    /** The default is the file that {@code CEPH_CONF} names, or else Ceph's usual one. */
    public RbdBuilder configFile(Path file) {
        this.configFile = Objects.requireNonNull(file, "file");
        return this;
    }

    /** The Ceph user, with or without {@code client.} before it. The default is {@code admin}. */
    public RbdBuilder user(String user) {
        String id = user.replaceFirst("^client\\.", "");
        if (!id.matches("[^\\s\\p{Cntrl}]+")) {
            throw new IllegalArgumentException(Text.quote(user) + " is not a Ceph user: give a name such as admin");
        }
        this.user = id;
        return this;
    }

    /** The file with the user's key. By default Ceph's configuration names it. */
    public RbdBuilder keyring(Path file) {
        this.keyring = Objects.requireNonNull(file, "file");
        return this;
    }

    /** 512, 1024, 2048 or 4096 (the default). All targets of an image must use the same. */
    public RbdBuilder blockSize(int blockSize) {
        BlockChecks.checkBlockSize(blockSize);
        this.blockSize = blockSize;
        return this;
    }

    /** Refuses writes, and takes no lock. A snapshot is always read-only. */
    public RbdBuilder readOnly(boolean readOnly) {
        this.readOnly = readOnly;
        return this;
    }

    /**
     * Opens the image, and becomes its owner if it has none. While another client owns it, reads and writes fail, and a
     * target shows it to hosts as inaccessible.
     *
     * @throws java.net.ConnectException if the cluster does not answer within ten seconds
     * @throws java.io.FileNotFoundException if the pool, the image or the snapshot is missing
     * @throws IOException with one line that names the cause and the remedy
     */
    public Backend open() throws IOException {
        Architecture.requireKnown();
        boolean reader = readOnly || !name.snapshot().isEmpty();
        return RbdBackend.open(new RbdOptions(name, configFile, user, keyring, blockSize, reader, Gateway.PROCESS));
    }
}
