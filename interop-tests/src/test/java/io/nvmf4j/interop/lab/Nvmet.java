package io.nvmf4j.interop.lab;

import java.net.URI;

/** A subsystem of Linux's target with one file-backed namespace, open to any host. The test's thread owns it. */
public final class Nvmet implements AutoCloseable {
    /** For our commands. Linux's keep-alive timer runs on while the guest's JVM loads classes, or gets no processor. */
    public static final String LONG_KEEP_ALIVE = " --keep-alive-tmo 120";

    private static final String CONFIGFS = "/sys/kernel/config/nvmet";

    private final Shell shell;
    private final Endpoint endpoint;
    private final String nqn;
    private final String backingFile;

    Nvmet(Shell shell, Endpoint endpoint, String nqn, String backingFile) {
        this.shell = shell;
        this.endpoint = endpoint;
        this.nqn = nqn;
        this.backingFile = backingFile;
    }

    void setUp(long sizeBytes) {
        shell.output(variables()
                + """
                truncate -s %d %s
                mkdir "$subsystem" "$subsystem/namespaces/1" "$port"
                echo 1 > "$subsystem/attr_allow_any_host"
                echo -n %2$s > "$subsystem/namespaces/1/device_path"
                echo 1 > "$subsystem/namespaces/1/enable"
                echo %s > "$port/addr_adrfam"
                echo %s > "$port/addr_trtype"
                echo %s > "$port/addr_traddr"
                echo %d > "$port/addr_trsvcid"
                ln -s "$subsystem" "$port/subsystems/"
                """.formatted(
                                sizeBytes,
                                Shell.quote(backingFile),
                                endpoint.isIpv6() ? "ipv6" : "ipv4",
                                endpoint.transport(),
                                endpoint.address(),
                                endpoint.port()));
    }

    public Endpoint endpoint() {
        return endpoint;
    }

    public String nqn() {
        return nqn;
    }

    public URI uri() {
        return endpoint.uri(nqn);
    }

    /** Returns the guest's path of the file behind namespace 1, which nvmet uses with direct I/O and 4 KiB blocks. */
    public String backingFile() {
        return backingFile;
    }

    /** Returns the subsystem's directory in configfs, where a test may add namespaces or change attributes. */
    public String subsystemDirectory() {
        return CONFIGFS + "/subsystems/" + nqn;
    }

    public String portDirectory() {
        return CONFIGFS + "/ports/" + endpoint.port();
    }

    /** Removes as much of the port and the subsystem as exists, which ends their connections. The file stays. */
    @Override
    public void close() {
        shell.output(variables() + """
                shopt -s nullglob
                rm -f "$port"/subsystems/* "$subsystem"/allowed_hosts/*
                for directory in "$port" "$subsystem"/namespaces/* "$subsystem"; do
                  [[ ! -d $directory ]] || rmdir "$directory"
                done
                """);
    }

    private String variables() {
        return "subsystem=" + Shell.quote(subsystemDirectory()) + " port=" + portDirectory() + "\n";
    }
}
