package io.nvmf4j.interop.lab;

/** What carries NVMe between the two ends of a lab test. */
public enum Fabric {
    SOFT_ROCE("rdma", Guest.Driver.RXE),
    /** Needs no RDMA device, so it shares SoftRoCE's guest. */
    TCP("tcp", Guest.Driver.RXE),
    SOFT_IWARP("rdma", Guest.Driver.SIW);

    private final String transport;
    private final Guest.Driver driver;

    Fabric(String transport, Guest.Driver driver) {
        this.transport = transport;
        this.driver = driver;
    }

    /** Returns "rdma" or "tcp", as nvme-cli, nvmet and URIs spell it. */
    public String transport() {
        return transport;
    }

    Guest.Driver driver() {
        return driver;
    }
}
