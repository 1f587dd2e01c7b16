import org.jspecify.annotations.NullMarked;

/** NVMe/TCP for both ends. It exports nothing: the target and the initiator find it as a service. */
@NullMarked
module io.nvmf4j.tcp {
    requires static org.jspecify;
    requires io.nvmf4j.core;

    provides io.nvmf4j.core.transport.Transport with
            io.nvmf4j.tcp.TcpTransport;
}
