package io.nvmf4j.cli.options;

import io.nvmf4j.initiator.Addresses;
import java.net.URI;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** A subsystem or one of its namespaces, named by a URI or by nvme-cli's flags. */
public final class DeviceAddress {
    public static final String URI_HELP =
            "nvme+rdma://HOST[:PORT]/NQN[?nsid=N], the same with nvme+tcp, or SPDK's transport"
                    + " id. The NQN may be left out if the target has one subsystem.";

    @Mixin
    private AddressOptions address = new AddressOptions();

    @Option(
            names = {"-n", "--nqn"},
            paramLabel = "NQN",
            description = "In place of a URI: the subsystem NQN.")
    private @Nullable String nqn;

    @Option(
            names = {"--nsid", "--namespace-id"},
            paramLabel = "N",
            description = "In place of a URI: the namespace, if the subsystem has several.")
    private @Nullable Long nsid;

    public boolean inFlags() {
        return address.given() || nqn != null || nsid != null;
    }

    /** Returns the address from the URI argument, or from the flags if there is no argument. */
    public URI resolve(@Nullable String argument) {
        if (argument != null) {
            if (inFlags()) {
                throw new IllegalArgumentException(
                        "give the address once: as a URI, or with -t, -a, -s, -n and --nsid");
            }
            return Addresses.parse(argument);
        }
        if (!inFlags()) {
            throw new IllegalArgumentException(
                    "no address: give a URI such as nvme+tcp://HOST/NQN, or --transport and --traddr");
        }
        if (nsid != null && (nsid < 1 || nsid > 0xFFFF_FFFEL)) {
            throw new IllegalArgumentException("--nsid must be from 1 to 4294967294, not " + nsid);
        }
        return address.uri(nqn, nsid == null ? 0 : nsid.intValue());
    }
}
