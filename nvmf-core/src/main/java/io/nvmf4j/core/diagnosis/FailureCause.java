package io.nvmf4j.core.diagnosis;

import java.io.IOException;

/** The known causes of failure. Scripts match the ids, so they never change. docs/troubleshooting.md lists them. */
public enum FailureCause {
    NO_LIBRARY("no-library", "the RDMA libraries are not installed"),
    NO_DEVICE("no-device", "there is no RDMA adapter, or its driver is not loaded"),
    NO_PROVIDER("no-provider", "the device's provider library is missing"),
    DEVICE_NODE("device-node", "a device node is missing, or closed to this process"),
    PORT_DOWN("port-down", "the link is down, or InfiniBand has no subnet manager"),
    NO_GID("no-gid", "the device's interface has no address here, as in a container on an overlay network"),
    NO_IWPMD("no-iwpmd", "the kernel may give an iWARP connection's port to a TCP socket too"),
    IWARP_PORT_CLASH("iwarp-port-clash", "iWARP runs on TCP, so it cannot share an address and port with NVMe/TCP"),
    MEMLOCK("memlock", "the limit on locked memory is too low"),
    DEVICE_LIMIT("device-limit", "the RDMA device has too little room for the queues"),
    ENGINE("engine-unavailable", "the system does not offer this way of doing file I/O"),
    UNKNOWN_HOST("unknown-host", "the host name is mistyped, or name lookup does not work"),
    NOT_LOCAL("address-not-local", "no interface of this machine has the address"),
    NO_ROUTE("no-route", "the target's network cannot be reached from here"),
    NO_RDMA_INTERFACE("interface-without-rdma", "the traffic would use an interface that has no RDMA device"),
    ROCE_V1_ROUTED("roce-v1-routed", "RoCE v1 cannot cross a router"),
    NO_ANSWER("no-answer", "the target is down or stalled, or the network drops its traffic"),
    HOST_STALLED("host-stalled", "this process or its machine is overloaded, paused or stuck"),
    NO_LISTENER("no-listener", "no NVMe target listens on that port and transport"),
    TARGET_FULL("target-full", "the target has run out of queues or memory"),
    NO_DISCOVERY("no-discovery", "the discovery service is on another port, or is off"),
    WRONG_NQN("wrong-nqn", "the NQN is mistyped, or the subsystem is not offered at this address"),
    HOST_NOT_ALLOWED("host-not-allowed", "this host's NQN is not among the subsystem's allowed hosts"),
    NO_KEY("no-key", "the target has a DH-HMAC-CHAP key for this host, and the host was given none"),
    WRONG_KEY("wrong-key", "the two ends have different keys for this host"),
    WRONG_CONTROLLER_KEY("wrong-controller-key", "the target lacks the controller key that this host expects"),
    NO_NAMESPACE("no-namespace", "the namespace id is wrong, or the target is waiting for its storage"),
    LARGE_PACKETS("large-packets-dropped", "the path's MTU is smaller than that of its two ends"),
    PACKET_LOSS("packet-loss", "the network drops or reorders packets, through congestion or a bad link"),
    CONNECT_FAILED("connect-failed", "connecting failed for another reason"),
    READ_FAILED("read-failed", "the target's storage fails, hangs or is closed to this host"),
    CONFIGURATION("configuration", "the configuration file has a mistake"),
    STORAGE("storage", "a namespace's storage is missing, or closed to this user");

    private final String id;
    private final String meaning;

    FailureCause(String id, String meaning) {
        this.id = id;
        this.meaning = meaning;
    }

    public String id() {
        return id;
    }

    /** A general description, without the details of any one failure. */
    public String meaning() {
        return meaning;
    }

    public Diagnosis seen(String seen, String remedy) {
        return new Diagnosis(this, seen, remedy);
    }

    /** An exception that carries the diagnosis. */
    public IOException failure(String seen, String remedy) {
        return seen(seen, remedy).failure();
    }
}
