import org.jspecify.annotations.NullMarked;

/** NVMe/RDMA for both ends, on libibverbs and librdmacm. It is reached as a service, and exports nothing. */
@NullMarked
module io.nvmf4j.rdma {
    requires static org.jspecify;
    requires io.nvmf4j.core;

    provides io.nvmf4j.core.transport.Transport with
            io.nvmf4j.rdma.RdmaTransport;
}
