package io.nvmf4j.target;

import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Hash;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.target.internal.spec.Credentials;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * How one host authenticates with DH-HMAC-CHAP. Keys are in the format of {@code nvme gen-dhchap-key}. Immutable; neither
 * its string form nor any exception shows a key.
 */
public final class HostKeys {
    private static final String KEY = "the host's key";
    private static final String CONTROLLER_KEY = "the controller's key";

    final Credentials credentials;

    private HostKeys(Credentials credentials) {
        this.credentials = credentials;
    }

    /** Starts with the key that the host must prove it has: its {@code --dhchap-secret}. */
    public static Builder builder(String key) {
        return new Builder(Secret.parse(KEY, key));
    }

    /** The same, from a file that holds the key. It is read now, and never again. */
    public static Builder builder(Path keyFile) throws IOException {
        return builder(Secret.read(KEY, keyFile));
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof HostKeys keys && credentials.equals(keys.credentials);
    }

    @Override
    public int hashCode() {
        return credentials.hashCode();
    }

    /** Such as {@code mutual, sha256, ffdhe2048}. */
    @Override
    public String toString() {
        return credentials.toString();
    }

    /** Builds {@link HostKeys}. A value that cannot work throws {@link IllegalArgumentException}. Not thread-safe. */
    public static final class Builder {
        private final Secret key;
        private @Nullable Secret controllerKey;
        private Hash hash;
        private DhGroup group = DhGroup.NULL;

        private Builder(Secret key) {
            this.key = key;
            this.hash = key.transformation().orElse(Hash.SHA256);
        }

        /** The key that the target proves it has, when the host asks: the host's {@code --dhchap-ctrl-secret}. */
        public Builder controllerKey(String key) {
            controllerKey = Secret.parse(CONTROLLER_KEY, key);
            return this;
        }

        /** The same, from a file that holds the key. It is read now, and never again. */
        public Builder controllerKey(Path keyFile) throws IOException {
            return controllerKey(Secret.read(CONTROLLER_KEY, keyFile));
        }

        /**
         * {@code sha256}, {@code sha384} or {@code sha512}, also in nvmet's form {@code hmac(sha256)}. By default it is the
         * hash that the host's key names, or else {@code sha256}. A host that lacks it may use a stronger one.
         */
        public Builder hash(String name) {
            hash = Hash.parse(name);
            return this;
        }

        /**
         * The Diffie-Hellman group: {@code null}, which is none and the default, or {@code ffdhe2048}, {@code ffdhe3072},
         * {@code ffdhe4096}, {@code ffdhe6144} or {@code ffdhe8192}. A host that lacks it may use a stronger one.
         */
        public Builder group(String name) {
            group = DhGroup.parse(name);
            return this;
        }

        /** Returns the description. */
        public HostKeys build() {
            return new HostKeys(new Credentials(key, controllerKey, hash, group));
        }
    }
}
