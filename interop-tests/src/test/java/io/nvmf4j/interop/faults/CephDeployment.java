package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.nvmf4j.cli.Main;
import io.nvmf4j.interop.lab.Checkout;
import io.nvmf4j.interop.lab.Programs;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** A Ceph cluster on loopback, and {@code nvmf4j serve} processes in api of it. The thread that made it owns it. */
final class CephDeployment implements AutoCloseable {
    static final String NQN = "nqn.2026-12.org.example:ceph";

    record Gateway(ChildJvm process, URI listener, Path control) {
        URI device(int nsid) {
            return URI.create(listener + "/" + NQN + "?nsid=" + nsid);
        }
    }

    final Path directory;
    final Path cluster;

    private final Process script;
    private final List<ChildJvm> children = new ArrayList<>();

    CephDeployment(Path directory) throws IOException {
        this.directory = Files.createDirectories(directory);
        this.cluster = directory.resolve("ceph");
        script = new ProcessBuilder(
                        Checkout.root().resolve("scripts/ceph-cluster").toString(), cluster.toString())
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        assertThat(script.inputReader().readLine()).isEqualTo("ready");
    }

    /** Runs a shell command that must succeed, with the cluster's CEPH_CONF. */
    String shell(String command) throws IOException {
        return run(List.of("sh", "-c", command), 0);
    }

    String nvmf4j(int expectedStatus, Object... arguments) throws IOException {
        List<String> command = Programs.command(Main.class, arguments);
        command.add(1, "-XX:TieredStopAtLevel=1");
        return run(command, expectedStatus);
    }

    private String run(List<String> command, int expectedStatus) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(Stream.concat(Stream.of("timeout", "120"), command.stream())
                        .toList())
                .directory(directory.toFile())
                .redirectErrorStream(true);
        builder.environment().put("CEPH_CONF", cluster.resolve("ceph.conf").toString());
        Process process = builder.start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.onExit().join().exitValue()).as(output).isEqualTo(expectedStatus);
        return output;
    }

    /** Target number N has the controller ids from 100 N. */
    Gateway serve(int number, Object listener, String... backends) throws Exception {
        List<Object> arguments = new ArrayList<>(List.of(backends));
        arguments.addAll(List.of("--nqn", NQN, "--listen", listener, "--reactors", 2));
        arguments.addAll(List.of("--cntlid-range", number + "00-" + number + "99"));
        arguments.addAll(List.of("--state-dir", directory.resolve("state" + children.size())));
        arguments.addAll(List.of("--ceph-conf", cluster.resolve("ceph.conf"), "--ceph-user", "gateway"));
        arguments.addAll(List.of("--ceph-keyring", cluster.resolve("gateway.keyring")));
        return start(arguments);
    }

    Gateway start(List<Object> arguments) throws Exception {
        String name = "target" + children.size();
        Path control = directory.resolve(name + ".sock");
        Object[] all = Stream.concat(Stream.of("serve", "--json", "--control", control), arguments.stream())
                .toArray();
        ChildJvm child = new ChildJvm(name, directory, Programs.command(Main.class, all));
        children.add(child);
        String ready = child.await(
                "its ready line",
                () -> child.log().lines().filter(line -> line.startsWith("{")).findFirst());
        JsonNode listeners = new ObjectMapper().readTree(ready).required("listeners");
        return new Gateway(child, URI.create(listeners.get(0).asText()), control);
    }

    @Override
    public void close() throws IOException {
        children.forEach(ChildJvm::close);
        script.getOutputStream().close();
        script.onExit().join();
    }
}
