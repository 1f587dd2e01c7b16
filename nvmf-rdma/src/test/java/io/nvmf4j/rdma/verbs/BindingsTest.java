package io.nvmf4j.rdma.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.core.os.SockAddr;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.rdma.diagnosis.DeviceErrors;
import io.nvmf4j.rdma.generated.rdma_h;
import io.nvmf4j.rdma.generated.sockaddr_in;
import io.nvmf4j.rdma.generated.sockaddr_in6;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.GroupLayout;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemoryLayout.PathElement;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Method;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The bindings against this machine's headers and C compiler. */
class BindingsTest {
    private static final List<String> STRUCTURES = List.of(
            "ibv_device",
            "ibv_context",
            "ibv_context_ops",
            "ibv_device_attr",
            "ibv_port_attr",
            "ibv_mr",
            "ibv_comp_channel",
            "ibv_qp_cap",
            "ibv_qp_init_attr",
            "ibv_qp_attr",
            "ibv_sge",
            "ibv_send_wr",
            "ibv_recv_wr",
            "ibv_wc",
            "ibv_qp",
            "ibv_srq_attr",
            "ibv_srq_init_attr",
            "ibv_async_event",
            "rdma_event_channel",
            "rdma_cm_id",
            "rdma_route",
            "rdma_addr",
            "rdma_cm_event",
            "rdma_conn_param",
            "sockaddr_in",
            "sockaddr_in6");

    /** The other members are placeholders, which rdma-core renames from one version to the next. */
    private static final Map<String, Set<String>> USED_MEMBERS =
            Map.of("ibv_context_ops", Set.of("poll_cq", "req_notify_cq", "post_send", "post_recv", "post_srq_recv"));

    /** These end with a mutex, which is larger on aarch64. We never allocate one, and read only what comes before it. */
    private static final Set<String> WITH_MUTEX = Set.of("ibv_context", "ibv_qp");

    @Test
    void everySizeOffsetAndConstantIsTheCompilers(@TempDir Path directory) throws Exception {
        Map<String, Long> ours = new TreeMap<>();
        for (String name : STRUCTURES) {
            GroupLayout layout = (GroupLayout) Class.forName(rdma_h.class.getPackageName() + "." + name)
                    .getMethod("layout")
                    .invoke(null);
            if (!WITH_MUTEX.contains(name)) {
                ours.put("sizeof(struct " + name + ")", layout.byteSize());
            }
            addMembers(ours, name, "", 0, layout);
        }
        for (Method constant : rdma_h.class.getDeclaredMethods()) {
            if (constant.getReturnType() == int.class && constant.getParameterCount() == 0) {
                ours.put(constant.getName(), (long) (int) constant.invoke(null));
            }
        }
        for (int status = 0; DeviceErrors.statusName(status).startsWith("IBV_WC_"); status++) {
            ours.put(DeviceErrors.statusName(status), (long) status);
        }
        assertThat(ours)
                .containsKeys("IBV_WR_SEND", "IBV_WC_TM_RNDV_INCOMPLETE", "offsetof(struct rdma_addr, dst_storage)")
                .containsEntry("offsetof(struct ibv_send_wr, wr.rdma.remote_addr)", WorkRequests.SEND_REMOTE_ADDRESS)
                .containsEntry("offsetof(struct ibv_send_wr, wr.rdma.rkey)", WorkRequests.SEND_REMOTE_KEY);
        assertThat(evaluate(ours.keySet(), directory)).containsExactlyInAnyOrderEntriesOf(ours);
    }

    @ParameterizedTest
    @ValueSource(strings = {"192.0.2.1", "0.0.0.0", "2001:db8::1", "fe80::1%3"})
    void socketAddressesSurviveTheRoundTrip(String host) {
        InetSocketAddress address = new InetSocketAddress(InetAddress.ofLiteral(host), 0xC001);
        MemorySegment encoded = SockAddr.encode(Arena.ofAuto(), address);
        assertThat(encoded.asSlice(2, 2).toArray(Wire.U8)).containsExactly(0xC0, 0x01);
        if (address.getAddress() instanceof Inet6Address six) {
            assertThat(sockaddr_in6.sin6_family(encoded)).isEqualTo((short) rdma_h.AF_INET6());
            assertThat(sockaddr_in6.sin6_addr(encoded).toArray(Wire.U8)).isEqualTo(six.getAddress());
            assertThat(sockaddr_in6.sin6_scope_id(encoded)).isEqualTo(six.getScopeId());
        } else {
            assertThat(sockaddr_in.sin_family(encoded)).isEqualTo((short) rdma_h.AF_INET());
            assertThat(sockaddr_in.sin_addr(encoded).toArray(Wire.U8))
                    .isEqualTo(address.getAddress().getAddress());
        }
        assertThat(SockAddr.decode(encoded)).hasToString(address.toString());
    }

    @Test
    void aMissingLibraryNamesItsPackage() {
        assertThatThrownBy(() -> RdmaLibraries.load("libibverbs.so.absent"))
                .isInstanceOf(IOException.class)
                .hasMessageContainingAll("libibverbs.so.absent", "ibverbs-providers", "nvme+tcp");
    }

    private static void addMembers(
            Map<String, Long> values, String structure, String prefix, long base, GroupLayout layout) {
        for (MemoryLayout member : layout.memberLayouts()) {
            String name = member.name().orElse(null);
            if (WITH_MUTEX.contains(structure) && "mutex".equals(name)) {
                return;
            }
            if (name == null
                    || !USED_MEMBERS.getOrDefault(structure, Set.of(name)).contains(name)) {
                continue;
            }
            long offset = base + layout.byteOffset(PathElement.groupElement(name));
            boolean anonymous = name.startsWith("$anon");
            if (!anonymous) {
                values.put("offsetof(struct " + structure + ", " + prefix + name + ")", offset);
            }
            // A structure with a name of its own is checked under that name, if we use it.
            if (member instanceof GroupLayout group
                    && (anonymous || Set.of("wr", "rdma", "param").contains(name))) {
                addMembers(values, structure, anonymous ? prefix : prefix + name + ".", offset, group);
            }
        }
    }

    private static Map<String, Long> evaluate(Set<String> expressions, Path directory) throws Exception {
        String prints = expressions.stream()
                .map(expression -> "printf(\"%s=%ld\\n\", \"" + expression + "\", (long) " + expression + ");\n")
                .collect(Collectors.joining());
        Path source = Files.writeString(directory.resolve("layouts.c"), """
                #include <stddef.h>
                #include <stdio.h>
                #include <infiniband/verbs.h>
                #include <rdma/rdma_cma.h>
                int main(void) {
                """ + prints + "}\n");
        String program = directory.resolve("layouts").toString();
        run("cc", "-o", program, source.toString());
        return run(program)
                .lines()
                .map(line -> line.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> Long.parseLong(pair[1])));
    }

    private static String run(String... command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor())
                .as("%s (this needs libibverbs-dev and librdmacm-dev): %s", command[0], output)
                .isZero();
        return output;
    }
}
