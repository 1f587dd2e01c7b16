package io.nvmf4j.initiator.internal.controller;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;
import static java.util.stream.Collectors.joining;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.Property;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Reads a controller's namespaces with Identify commands. The control reactor owns it. */
public record NamespaceScanner(HostController controller) {
    private static final int MAX_LISTED = 1 << 14;
    private static final int MAX_NAMED = 16;
    private static final String STAGE = "identifying the namespace";

    /** The active namespaces' ids, ascending. */
    CompletableFuture<List<Integer>> list() {
        return controller.stage("listing the namespaces", () -> listAfter(0, new ArrayList<>()));
    }

    /** The namespace with this id, or the only one if the id is 0. A failure lists the namespaces that exist. */
    public CompletableFuture<IdentifiedNamespace> choose(int nsid) {
        if (nsid != 0) {
            String problem = "there is no namespace " + Integer.toUnsignedString(nsid);
            return read(nsid)
                    .thenCompose(found -> found.isPresent()
                            ? completedFuture(found.get())
                            : list().thenCompose(ids -> missing(problem, ids)));
        }
        return list().thenCompose(ids -> switch (ids.size()) {
            case 0 -> missing("there is no namespace to open", ids);
            case 1 -> choose(ids.getFirst());
            default -> missing("add ?nsid=N to the address to choose a namespace", ids);
        });
    }

    /** Empty if the namespace is not active. */
    CompletableFuture<Optional<IdentifiedNamespace>> read(int nsid) {
        return controller.stage(
                STAGE,
                () -> identify(Admin.CNS_NAMESPACE, nsid)
                        .thenCompose(page -> describe(nsid, page))
                        .exceptionallyCompose(
                                failure -> RefusedException.statusCodeOf(failure) == Status.INVALID_NAMESPACE
                                        ? completedFuture(Optional.empty())
                                        : failedFuture(failure)));
    }

    /** The NVM Command Set's own Identify Controller data. A controller that refuses the command has no limits. */
    CompletableFuture<MemorySegment> commandSetLimits() {
        return zeroesIfRefused(identify(Admin.CNS_COMMAND_SET_CONTROLLER, 0));
    }

    private CompletableFuture<Optional<IdentifiedNamespace>> describe(int nsid, MemorySegment page) {
        if (IdentifyNamespace.NCAP.get(page) == 0) { // An inactive namespace's data is all zeroes.
            return completedFuture(Optional.empty());
        }
        NvmeUri uri = new NvmeUri(controller.uri.endpoint(), controller.nqn, nsid);
        CompletableFuture<MemorySegment> descriptors = identify(Admin.CNS_NAMESPACE_IDS, nsid);
        if (IdentifyController.VER.get(controller.info().page()) < Property.version(1, 3)) {
            descriptors = zeroesIfRefused(descriptors);
        }
        return descriptors.thenCombine(
                new AnaLogReader(controller.admin, controller.info(), IdentifyNamespace.ANAGRPID.getInt(page)).state(),
                (ids, state) -> Optional.of(new IdentifiedNamespace(uri, page, NamespaceIds.readFrom(ids), state)));
    }

    private CompletableFuture<List<Integer>> listAfter(int lastId, List<Integer> ids) {
        return identify(Admin.CNS_ACTIVE_NAMESPACES, lastId).thenCompose(page -> {
            int last = lastId;
            for (long at = 0; at < page.byteSize(); at += Integer.BYTES) {
                int nsid = page.get(Wire.LE32, at);
                if (Integer.compareUnsigned(nsid, last) <= 0 || nsid == Command.ALL_NAMESPACES) {
                    return completedFuture(ids);
                }
                ids.add(nsid);
                last = nsid;
            }
            return ids.size() >= MAX_LISTED ? completedFuture(ids) : listAfter(last, ids);
        });
    }

    private CompletableFuture<MemorySegment> identify(int cns, int nsid) {
        return controller.admin.read(Admin.IDENTIFY_BYTES, command -> {
            Admin.identify(command, cns, nsid);
            if (VendorExtension.isAdvertised(controller.info().page())) {
                VendorExtension.markChecksIdentity(command);
            }
        });
    }

    private CompletableFuture<IdentifiedNamespace> missing(String problem, List<Integer> ids) {
        String named =
                ids.stream().limit(MAX_NAMED).map(Integer::toUnsignedString).collect(joining(", "));
        String existing = ids.isEmpty() ? "none" : ids.size() > MAX_NAMED ? named + " and more" : named;
        String seen = problem + "; the subsystem has " + existing;
        Diagnosis diagnosis = FailureCause.NO_NAMESPACE.seen(
                seen, "name one that exists with ?nsid=N, or see 'nvmf4j status' at the target");
        return failedFuture(controller.failure(STAGE, new IOException(seen, diagnosis.failure())));
    }

    private static CompletableFuture<MemorySegment> zeroesIfRefused(CompletableFuture<MemorySegment> page) {
        return RefusedException.ifRefused(
                page, () -> completedFuture(MemorySegment.ofArray(new byte[Admin.IDENTIFY_BYTES])));
    }
}
