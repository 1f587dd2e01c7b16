package io.nvmf4j.interop.lab;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One test's use of the shared guest, and a root {@link Shell} in it. Thread-safe.
 *
 * <p>It owns what is started through it, and ends those things in reverse order after the test. The lab that is given
 * to a {@code @BeforeAll} method lasts for the whole class.
 */
public final class Lab implements Shell, AutoCloseable {
    /** The addresses of the guest's RDMA device. TCP uses them too. */
    public static final String ADDRESS = "192.0.2.1";

    public static final String IPV6_ADDRESS = "2001:db8::1";

    /** The script that does and undoes what the lab's {@code --wire} does, in a guest that is already running. */
    public static final String WIRE = Shell.quote(Checkout.root().resolve("interop-tests/guest/wire"));

    /** What nvme-cli's hostnqn file holds in the guest. */
    public static final String HOST_NQN = "nqn.2026-12.org.example:host";

    static final String MARK_PREFIX = "lab mark: ";

    /** Ports are counted from above 4420, which is left to tests of defaults. */
    private static final int BASE_PORT = 4420;

    private final Guest guest;
    private final Fabric fabric;
    private final Path logs;
    private final String scratch;
    private final KernelLog kernelLog;
    private final AtomicInteger jobs = new AtomicInteger();
    private final Deque<Runnable> cleanUps = new ConcurrentLinkedDeque<>();

    Lab(Guest guest, Fabric fabric, String testName) {
        this.guest = guest;
        this.fabric = fabric;
        this.logs = Guest.newDirectory(guest.directory(), testName);
        this.scratch = "/scratch/test-" + guest.nextNumber();
        String mark = MARK_PREFIX + logs.getFileName();
        this.kernelLog = new KernelLog(this, mark);
        submit("root", "/", KernelLog.markCommand(mark) + "\nmkdir -m 777 " + scratch)
                .await()
                .orFail();
        cleanUps.push(() -> submit("root", "/", "rm -rf " + scratch).await().orFail());
    }

    public Fabric fabric() {
        return fabric;
    }

    /** Returns the guest's path of this test's directory, where scripts start. It is on ext4, and any user may write. */
    public String scratch() {
        return scratch;
    }

    @Override
    public GuestProcess start(String script) {
        return startAs("root", script);
    }

    /** Returns a shell of an ordinary user, with no capabilities and a memlock limit of 8 MiB. */
    public Shell unprivileged() {
        return script -> startAs("tester", script);
    }

    /** Returns the kernel's log since this test began. */
    public KernelLog kernelLog() {
        return kernelLog;
    }

    /** Returns the kernel's log from now on. */
    public KernelLog markKernelLog() {
        String mark = MARK_PREFIX + guest.nextNumber();
        output(KernelLog.markCommand(mark));
        return new KernelLog(this, mark);
    }

    /** Returns an endpoint on this test's fabric, with a port that nothing in the guest has used yet. */
    public Endpoint newEndpoint() {
        return newEndpoint(ADDRESS);
    }

    public Endpoint newEndpoint(String address) {
        return new Endpoint(fabric.transport(), address, BASE_PORT + guest.nextNumber());
    }

    /** Starts Linux's target on a new endpoint, with a new NQN and a namespace of zeros. */
    public Nvmet nvmet(long sizeBytes) {
        return nvmet(newEndpoint(), sizeBytes);
    }

    public Nvmet nvmet(Endpoint endpoint, long sizeBytes) {
        String name = "nvmet-" + guest.nextNumber();
        Nvmet nvmet = new Nvmet(this, endpoint, "nqn.2026-12.org.example:" + name, scratch + "/" + name + ".img");
        cleanUps.push(nvmet::close);
        nvmet.setUp(sizeBytes);
        return nvmet;
    }

    /**
     * Connects Linux's host to any target. The options are added to {@code nvme connect}, unquoted. Unless they say
     * otherwise the keep-alive timeout is two minutes, since an emulated JVM's first connection can outlast Linux's 5 s.
     */
    public LinuxHost connect(Endpoint endpoint, String nqn, String... options) {
        LinuxHost host = LinuxHost.connect(this, endpoint, nqn, options);
        cleanUps.push(host::close);
        return host;
    }

    /** Makes a further controller at an endpoint, which nvme-cli refuses to do. The options are the kernel's. */
    public LinuxHost connectAgain(Endpoint endpoint, String nqn, String... options) {
        LinuxHost host = LinuxHost.connectAgain(this, endpoint, nqn, options);
        cleanUps.push(host::close);
        return host;
    }

    /** Has a script run as root after the test, to undo what the test did by hand, such as a mount or a sysctl. */
    public void afterwards(String script) {
        cleanUps.push(() -> output(script));
    }

    private GuestProcess startAs(String user, String script) {
        GuestProcess process = submit(user, scratch, script);
        cleanUps.push(process::close);
        return process;
    }

    private GuestProcess submit(String user, String directory, String script) {
        Path job = logs.resolve("%03d".formatted(jobs.incrementAndGet()));
        try {
            // The cd shares the script's first line, so that the line numbers in Bash's errors are right.
            Files.writeString(Path.of(job + ".sh"), "cd " + directory + "; " + script);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        guest.submit(job, user);
        return new GuestProcess(guest, this, job, script);
    }

    AssertionError withLogs(Throwable failure) {
        AssertionError named = new AssertionError(
                "%s\nThe test's scripts and their output: %s\nThe kernel's log: %s"
                        .formatted(
                                failure instanceof AssertionError ? failure.getMessage() : failure,
                                logs,
                                guest.directory().resolve("kernel.log")),
                failure);
        named.setStackTrace(failure.getStackTrace());
        return named;
    }

    /** Called by JUnit. A guest that cannot be cleaned is stopped, so that the next test boots a fresh one. */
    @Override
    public void close() {
        try {
            for (Runnable cleanUp = cleanUps.poll(); cleanUp != null; cleanUp = cleanUps.poll()) {
                cleanUp.run();
            }
        } catch (RuntimeException | AssertionError e) {
            cleanUps.clear();
            guest.close();
            throw withLogs(e);
        }
    }
}
