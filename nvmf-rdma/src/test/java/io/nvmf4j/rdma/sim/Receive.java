package io.nvmf4j.rdma.sim;

import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.util.List;

/** A copy of an {@code ibv_recv_wr}. */
record Receive(long id, List<Sge> sges) {
    static Receive read(long request, int mostSges, SimDomain domain) {
        List<Sge> sges = Sge.readList(
                WorkRequests.getLong(request + WorkRequests.RECEIVE_LIST),
                WorkRequests.getInt(request + WorkRequests.RECEIVE_LIST_COUNT),
                mostSges);
        SimFabric.require(
                domain.permits(sges, ProtectionDomain.LOCAL_WRITE), "a receive buffer is not registered for writing");
        return new Receive(WorkRequests.getLong(request + WorkRequests.RECEIVE_ID), sges);
    }
}
