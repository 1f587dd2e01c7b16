package io.nvmf4j.interop.lab;

/** One connection of Linux's NVMe host to a subsystem. The test's thread owns it. */
public final class LinuxHost implements AutoCloseable {
    private final Shell shell;
    private final String name;
    private boolean closed;

    private LinuxHost(Shell shell, String name) {
        this.shell = shell;
        this.name = name;
    }

    static LinuxHost connect(Shell shell, Endpoint endpoint, String nqn, String... options) {
        String name = shell.output("""
                shopt -s nullglob
                cd /sys/class/nvme
                before=" $(echo nvme*) "
                nvme connect %s -n %s --keep-alive-tmo 120 %s >&2
                for name in nvme*; do
                  [[ $before == *" $name "* ]] || echo "$name"
                done
                """.formatted(endpoint.nvmeOptions(), Shell.quote(nqn), String.join(" ", options)));
        if (!name.matches("nvme\\d+")) {
            throw new AssertionError("nvme connect should have made one controller, but made [" + name + "]");
        }
        return new LinuxHost(shell, name);
    }

    static LinuxHost connectAgain(Shell shell, Endpoint endpoint, String nqn, String... options) {
        String request = "transport=%s,traddr=%s,trsvcid=%d,nqn=%s,keep_alive_tmo=120,duplicate_connect,%s"
                .formatted(endpoint.transport(), endpoint.address(), endpoint.port(), nqn, String.join(",", options));
        return new LinuxHost(shell, shell.output("""
                exec 3<> /dev/nvme-fabrics
                printf %%s %s >&3
                IFS='=,' read -r _ instance _ <&3
                echo "nvme$instance"
                """.formatted(Shell.quote(request))));
    }

    /** Returns the controller's character device, such as /dev/nvme0. */
    public String controller() {
        return "/dev/" + name;
    }

    /** Returns the controller's directory in sysfs, which has its state and its queue count. */
    public String sysfsDirectory() {
        return "/sys/class/nvme/" + name;
    }

    /** Returns the block device of namespace 1. */
    public String device() {
        return device(1);
    }

    /** Waits for the kernel to find a namespace, and returns its block device, such as /dev/nvme0n1. */
    public String device(int nsid) {
        // With multipath the controller lists a hidden path, nvme0c1n1, whose disk is nvme0n1. The device node
        // appears a moment before it can be opened.
        return shell.output("""
                shopt -s nullglob extglob
                while [[ -d %s ]]; do
                  for path in %1$s/nvme*n*; do
                    name=${path##*/}
                    device=/dev/${name/c+([0-9])/}
                    if [[ $(cat "$path/nsid") == %d ]] && blockdev --getsize64 "$device" > /dev/null; then
                      echo "$device"
                      exit
                    fi
                  done
                  sleep 0.1
                done
                echo "the controller is gone" >&2
                exit 1
                """.formatted(sysfsDirectory(), nsid));
    }

    /** Disconnects, unless the controller is gone already. */
    @Override
    public void close() {
        // Disconnect only once, because the kernel reuses the name for the next controller.
        if (!closed) {
            closed = true;
            shell.output("[[ ! -d %s ]] || nvme disconnect -d %s".formatted(sysfsDirectory(), name));
        }
    }
}
