package io.nvmf4j.interop.lab;

import java.net.URI;

/** An address in the guest at which a target may listen. */
public record Endpoint(String transport, String address, int port) {
    /** Returns the URI of the listener, which is also that of its discovery service. */
    public URI uri() {
        return URI.create("nvme+" + transport + "://" + (isIpv6() ? "[" + address + "]" : address) + ":" + port);
    }

    public URI uri(String nqn) {
        return URI.create(uri() + "/" + nqn);
    }

    /** Returns the same address and port on "rdma" or "tcp". */
    public Endpoint over(String otherTransport) {
        return new Endpoint(otherTransport, address, port);
    }

    /** Returns the options that name this endpoint to nvme-cli. */
    public String nvmeOptions() {
        return "-t " + transport + " -a " + address + " -s " + port;
    }

    boolean isIpv6() {
        return address.contains(":");
    }
}
