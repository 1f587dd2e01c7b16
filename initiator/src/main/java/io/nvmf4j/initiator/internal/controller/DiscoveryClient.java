package io.nvmf4j.initiator.internal.controller;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;
import static java.util.stream.Collectors.joining;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.model.DiscoveryLogEntry;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Reads discovery logs and describes subsystems, each time on a new controller. The control reactor owns it. */
public record DiscoveryClient(Platform platform, Reactor control, Options options) {
    private static final int MAX_ENTRIES = 1 << 14;
    private static final int MAX_REREADS = 10;
    private static final int PIECE_BYTES = 4096;

    public CompletableFuture<List<DiscoveryEntry>> list(NvmeUri service) {
        NvmeUri named = new NvmeUri(service.endpoint(), service.nqn() != null ? service.nqn() : Nqn.DISCOVERY, 0);
        return withController(
                named,
                controller -> controller.stage("reading the discovery log", () -> {
                    if (!controller.info().isDiscovery()) {
                        throw new IOException("this is no discovery service: leave the NQN out");
                    }
                    return readLog(controller.admin, MAX_REREADS)
                            .thenApply(log -> log.entries().stream()
                                    .<DiscoveryEntry>map(entry -> new DiscoveryLogEntry(entry, service.endpoint()))
                                    .toList());
                }));
    }

    public CompletableFuture<ControllerInfo> describe(NvmeUri subsystem) {
        return withSubsystemNqn(subsystem)
                .thenCompose(uri -> withController(
                        uri, controller -> namespacesOf(controller).thenApply(controller.info()::withNamespaces)));
    }

    /** Completes an address that has no NQN with that of the only subsystem in the discovery log. */
    public CompletableFuture<NvmeUri> withSubsystemNqn(NvmeUri uri) {
        if (uri.nqn() != null) {
            return completedFuture(uri);
        }
        return list(uri).thenCompose(entries -> {
            List<String> names = entries.stream()
                    .filter(entry -> entry.kind() == DiscoveryEntry.Kind.SUBSYSTEM && Nqn.isValid(entry.nqn()))
                    .map(DiscoveryEntry::nqn)
                    .distinct()
                    .toList();
            if (names.size() == 1) {
                return completedFuture(new NvmeUri(uri.endpoint(), names.getFirst(), uri.nsid()));
            }
            Diagnosis unseen = FailureCause.HOST_NOT_ALLOWED.seen(
                    "discovery shows the host " + Text.quote(options.hostNqn()) + " no subsystem",
                    "check the target's allowed hosts");
            String problem = names.isEmpty()
                    ? unseen.message()
                    : "add an NQN to the address, since discovery shows " + names.size() + " subsystems: "
                            + names.stream().limit(16).collect(joining(", "));
            var failure = new ConnectFailedException(uri + ": " + problem, "choosing the subsystem", -1);
            return failedFuture(names.isEmpty() ? failure.initCause(unseen.failure()) : failure);
        });
    }

    private <T> CompletableFuture<T> withController(NvmeUri uri, Function<HostController, CompletableFuture<T>> query) {
        return Futures.attempt(() -> {
            HostController controller = new HostController(platform, control, uri, options, _ -> {});
            CompletableFuture<T> answer = controller
                    .open()
                    .thenCompose(_ -> query.apply(controller))
                    .thenCompose(result -> controller.shutDown().thenApply(_ -> result));
            return Futures.andFinally(answer, controller::abandon);
        });
    }

    /** The namespace that the controller's address names, or else all of them. */
    private static CompletableFuture<List<IdentifiedNamespace>> namespacesOf(HostController controller) {
        NamespaceScanner namespaces = new NamespaceScanner(controller);
        if (controller.info().isDiscovery()) {
            return completedFuture(List.of());
        } else if (controller.uri.nsid() != 0) {
            return namespaces.choose(controller.uri.nsid()).thenApply(List::of);
        }
        return namespaces.list().thenCompose(ids -> {
            List<IdentifiedNamespace> found = new ArrayList<>();
            CompletableFuture<Void> read = Futures.done();
            for (int nsid : ids) {
                read = read.thenCompose(_ -> namespaces.read(nsid))
                        .thenAccept(namespace -> namespace.ifPresent(found::add));
            }
            return read.thenApply(_ -> found);
        });
    }

    /** Reads the header, the whole log, and the header again, and starts over if the log changed meanwhile. */
    private static CompletableFuture<DiscoveryLog> readLog(HostAdminQueue admin, int rereads) {
        return readHeader(admin).thenCompose(header -> {
            long count = DiscoveryLog.NUMREC.get(header);
            if (Long.compareUnsigned(count, MAX_ENTRIES) > 0) {
                return failedFuture(new IOException("the log claims " + Long.toUnsignedString(count)
                        + " entries, and at most " + MAX_ENTRIES + " are read"));
            }
            MemorySegment log =
                    MemorySegment.ofArray(new byte[DiscoveryLog.HEADER_BYTES + (int) count * DiscoveryLog.ENTRY_BYTES]);
            log.copyFrom(header);
            return readEntries(admin, log).thenCompose(_ -> readHeader(admin)).thenCompose(again -> {
                if (DiscoveryLog.GENCTR.get(again) == DiscoveryLog.GENCTR.get(header)) {
                    return completedFuture(DiscoveryLog.readFrom(log));
                }
                return rereads > 0
                        ? readLog(admin, rereads - 1)
                        : failedFuture(new IOException("the log keeps changing: try again"));
            });
        });
    }

    private static CompletableFuture<MemorySegment> readHeader(HostAdminQueue admin) {
        return admin.readLog(Admin.LOG_DISCOVERY, 0, 0, DiscoveryLog.HEADER_BYTES);
    }

    private static CompletableFuture<Void> readEntries(HostAdminQueue admin, MemorySegment log) {
        CompletableFuture<Void> read = Futures.done();
        for (long at = DiscoveryLog.HEADER_BYTES; at < log.byteSize(); at += PIECE_BYTES) {
            long offsetBytes = at;
            MemorySegment piece = log.asSlice(at, Math.min(PIECE_BYTES, log.byteSize() - at));
            read = read.thenCompose(_ -> admin.readLog(Admin.LOG_DISCOVERY, 0, offsetBytes, (int) piece.byteSize()))
                    .thenAccept(piece::copyFrom);
        }
        return read;
    }
}
