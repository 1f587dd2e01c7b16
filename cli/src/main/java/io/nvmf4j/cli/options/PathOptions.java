package io.nvmf4j.cli.options;

import io.nvmf4j.initiator.Addresses;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.proto.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The multipath and failure-handling options of the commands that do I/O. */
public final class PathOptions {
    @Option(
            names = "--path",
            paramLabel = "URI",
            description = "A further path to the same namespace, on either transport; repeat it for more. It may leave"
                    + " out the NQN.")
    public List<String> paths = new ArrayList<>();

    @Option(
            names = "--path-policy",
            paramLabel = "POLICY",
            description = "How I/O is spread over paths: failover (the default), round-robin or queue-depth.")
    private String policy = "failover";

    @Option(
            names = "--command-timeout",
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "How long a command may go unanswered before its controller counts as lost. The default is"
                    + " 30.")
    private Optional<Duration> commandTimeout = Optional.empty();

    @Option(
            names = "--accept-lost-cache",
            description = "After a reconnect, let a flush succeed even if the target may have lost its write cache.")
    private boolean acceptLostCache;

    public Options.Builder applyTo(Options.Builder options) {
        paths.forEach(path -> options.addPath(Addresses.parse(path)));
        commandTimeout.ifPresent(options::commandTimeout);
        return options.acceptLostCache(acceptLostCache)
                .pathPolicy(
                        switch (policy) {
                            case "failover" -> PathPolicy.FAILOVER;
                            case "round-robin" -> PathPolicy.ROUND_ROBIN;
                            case "queue-depth" -> PathPolicy.LEAST_QUEUE_DEPTH;
                            default ->
                                throw new IllegalArgumentException("there is no path policy " + Text.quote(policy)
                                        + ": choose failover, round-robin or queue-depth");
                        });
    }
}
