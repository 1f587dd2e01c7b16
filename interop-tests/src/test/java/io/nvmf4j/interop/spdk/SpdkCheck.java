package io.nvmf4j.interop.spdk;

import static io.nvmf4j.initiator.ReservationCommand.acquire;
import static io.nvmf4j.initiator.ReservationCommand.clear;
import static io.nvmf4j.initiator.ReservationCommand.preemptAndAbort;
import static io.nvmf4j.initiator.ReservationCommand.register;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.initiator.ReservationNotice;
import io.nvmf4j.initiator.ReservationReport;
import io.nvmf4j.initiator.ReservationType;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;

/**
 * The program behind {@code interop-tests/spdk-check}. It runs from this source file alone, so it uses no library but
 * ours. One nvmf_tgt acts as both target and host. Its namespace 1 is memory, so there SPDK is the target. Its
 * namespace 2 is our target's disk, so SPDK's host forwards each command for it to our target.
 */
public final class SpdkCheck {
    private static final int BLOCK = 4096;
    private static final int DISK_BYTES = 8 << 20;
    private static final int[] LARGE_SIZES = {BLOCK, 2 * BLOCK, 9 * BLOCK, 32 * BLOCK, 256 * BLOCK};
    private static final int QUEUES = 4;
    private static final int QUEUE_DEPTH = 32;
    private static final String OURS = "nqn.2026-12.org.example:ours";
    private static final String THEIRS = "nqn.2026-12.org.example:spdk";

    private interface Submit {
        boolean to(IoQueue queue, long offset, int size);
    }

    /** Memory, whose next read of block 0 can be held back. */
    private static final class Disk implements Backend {
        final BlockDevice store = BlockDevice.inMemory(sizeBytes(), BLOCK);
        final AtomicReference<Runnable> onNextRead = new AtomicReference<>();

        @Override
        public long sizeBytes() {
            return DISK_BYTES;
        }

        @Override
        public int blockSize() {
            return BLOCK;
        }

        @Override
        public String identity() {
            return "spdk-check";
        }

        @Override
        public void read(long offsetBytes, MemorySegment into) throws IOException {
            store.read(offsetBytes, into);
            Optional.ofNullable(offsetBytes == 0 ? onNextRead.getAndSet(null) : null)
                    .ifPresent(Runnable::run);
        }

        @Override
        public void write(long offsetBytes, MemorySegment from) throws IOException {
            store.write(offsetBytes, from);
        }

        @Override
        public void flush() {}
    }

    private SpdkCheck() {}

    /** One run's transport, and the settings of our target. */
    private record Setup(String transport, boolean sharedReceiveQueues, int inCapsuleBytes) {
        boolean isRdma() {
            return transport.equals("rdma");
        }

        @Override
        public String toString() {
            return transport.toUpperCase(Locale.ROOT)
                    + (sharedReceiveQueues ? "" : ", without shared receive queues")
                    + (inCapsuleBytes > 0 ? "" : ", without data in capsules");
        }
    }

    /** The arguments are nvmf_tgt, and a directory for its configuration and log. */
    public static void main(String[] args) throws Exception {
        for (Setup setup : List.of(
                new Setup("tcp", true, BLOCK),
                new Setup("rdma", true, BLOCK),
                new Setup("rdma", false, BLOCK),
                new Setup("rdma", true, 0))) {
            run(setup, args[0], Path.of(args[1]));
        }
        System.out.println("All passed");
    }

    private static void run(Setup setup, String program, Path directory) throws Exception {
        Disk disk = new Disk();
        String loopback = "nvme+" + setup.transport() + "://127.0.0.1:";
        try (Target target = Target.builder()
                .listen(URI.create(loopback + 0))
                .reactors(2)
                .sharedReceiveQueues(setup.sharedReceiveQueues())
                .inCapsuleBytes(setup.inCapsuleBytes())
                .subsystem(Subsystem.builder(OURS).namespace(disk).build())
                .start()) {
            URI ours = target.devices().getFirst();
            int port = freePort();
            Process spdk = start(program, directory, configuration(setup, ours.getPort(), port));
            String theirs = loopback + port + "/" + THEIRS + "?nsid=";
            try (BlockDevice one = open(URI.create(theirs + 1), 1);
                    BlockDevice other = open(URI.create(theirs + 1), 2);
                    BlockDevice throughSpdk = open(URI.create(theirs + 2), 3)) {
                System.out.println("Our host on SPDK's target: " + setup);
                checkData(one, other, BLOCK);
                checkData(one, other, LARGE_SIZES);
                checkCommands(one, other);
                checkRace(one, other);
                checkReservations(one, other);
                System.out.println("SPDK's host on our target: " + setup);
                checkOurTarget(setup, target, throughSpdk, disk);
                // SPDK's RDMA host refuses to send a fused pair unless the capsule has room for an SGL descriptor.
                if (setup.inCapsuleBytes() > 0) {
                    try (BlockDevice direct = open(ours, 4)) {
                        checkCommands(throughSpdk, direct);
                        checkThatItFuses(throughSpdk, direct, disk);
                        checkRace(throughSpdk, direct);
                    }
                }
            } finally {
                spdk.destroyForcibly().waitFor();
            }
        }
    }

    /** SPDK is our target's only host so far, so the counters show how its commands arrived. */
    private static void checkOurTarget(Setup setup, Target target, BlockDevice throughSpdk, Disk disk)
            throws Exception {
        checkData(throughSpdk, disk.store, BLOCK);
        long readsBefore = count(target, "reads");
        throughSpdk.write(0, number(0));
        boolean fetched = count(target, "reads") > readsBefore;
        checkData(throughSpdk, disk.store, LARGE_SIZES);
        if (setup.isRdma()) {
            expect("a small write is fetched only if no capsule holds it", fetched == (setup.inCapsuleBytes() == 0));
            expect(
                    "both reactors served a queue",
                    target.status().reactors().stream()
                            .skip(1)
                            .allMatch(reactor -> reactor.rdmaCounters().get("writes") > 0));
            long shared = count(target, "shared_receives");
            expect(shared + " commands came through shared receives", shared > 0 == setup.sharedReceiveQueues());
            expect("no work request failed", count(target, "errors") == 0);
        }
    }

    private static long count(Target target, String counter) throws IOException {
        return target.status().reactors().stream()
                .mapToLong(reactor -> reactor.rdmaCounters().get(counter))
                .sum();
    }

    /** Writes random data over the whole disk from several queues, and reads it back by them and by the witness. */
    private static void checkData(BlockDevice device, BlockDevice witness, int... sizes) throws IOException {
        byte[] data = new byte[DISK_BYTES];
        new Random(sizes.length).nextBytes(data);
        byte[] seen = new byte[DISK_BYTES];
        try (IoBuffer written = device.allocate(DISK_BYTES);
                IoBuffer read = device.allocate(DISK_BYTES)) {
            written.segment().copyFrom(MemorySegment.ofArray(data));
            transfer(device, sizes, (queue, at, size) -> queue.tryWrite(at, written, at, size, at));
            transfer(device, sizes, (queue, at, size) -> queue.tryRead(at, read, at, size, at));
            witness.read(0, seen);
            expect(
                    "transfers of " + Arrays.toString(sizes) + " bytes on " + QUEUES + " queues keep their data",
                    Arrays.equals(seen, data) && read.segment().mismatch(written.segment()) < 0);
        }
    }

    private static void transfer(BlockDevice device, int[] sizes, Submit submit) throws IOException {
        List<IoQueue> queues = new ArrayList<>();
        List<Integer> statuses = new ArrayList<>();
        CompletionHandler handler = (_, status) -> statuses.add(status);
        while (queues.size() < QUEUES) {
            queues.add(device.openQueue(QUEUE_DEPTH));
        }
        for (int n = 0, at = 0; at < DISK_BYTES; n++) {
            int size = Math.min(sizes[n % sizes.length], DISK_BYTES - at);
            IoQueue queue = queues.get(n % QUEUES);
            while (!submit.to(queue, at, size)) {
                queues.forEach(each -> each.poll(handler));
            }
            at += size;
        }
        for (IoQueue queue : queues) {
            while (queue.pending() > 0) {
                queue.await(handler, Duration.ofSeconds(1));
            }
            queue.close();
        }
        for (int status : statuses) {
            IoStatus.check(status);
        }
    }

    private static void checkCommands(BlockDevice device, BlockDevice otherHost) throws IOException {
        device.write(0, number(0));
        expect("a pair that matches writes", device.compareAndWrite(0, number(0), number(1)) && read(otherHost) == 1);
        expect(
                "a pair that differs does not",
                !device.compareAndWrite(0, number(0), number(2)) && read(otherHost) == 1);
        byte[] data = new byte[100 * BLOCK];
        new Random(1).nextBytes(data);
        otherHost.write(1 << 20, data);
        boolean same = device.compare(1 << 20, data);
        expect("Compare tells equal from other data", same && !device.compare((1 << 20) + BLOCK, data));
        device.copy(1 << 20, 2 << 20, data.length);
        byte[] copied = new byte[data.length];
        otherHost.read(2 << 20, copied);
        expect("Copy copies", Arrays.equals(copied, data));
    }

    /**
     * Checks that the pair arrives fused. If SPDK sent a read and a write instead, another write could come between
     * them.
     */
    private static void checkThatItFuses(BlockDevice throughSpdk, BlockDevice direct, Disk disk) throws Exception {
        direct.write(0, number(0));
        IoBuffer seven = direct.allocate(BLOCK);
        seven.segment().copyFrom(MemorySegment.ofArray(number(7)));
        CompletableFuture<CompletableFuture<Void>> intruder = new CompletableFuture<>();
        disk.onNextRead.set(() -> {
            CompletableFuture<Void> write = direct.writeAsync(0, seven);
            write.copy().completeOnTimeout(null, 1, TimeUnit.SECONDS).join();
            intruder.complete(write);
        });
        boolean won = throughSpdk.compareAndWrite(0, number(0), number(1));
        intruder.get(30, TimeUnit.SECONDS).get();
        expect("the pair arrives fused, and holds back a write to its block", won && read(direct) == 7);
    }

    private static void checkRace(BlockDevice one, BlockDevice other) throws Exception {
        one.write(0, number(0));
        List<Future<Integer>> losses = new ArrayList<>();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (BlockDevice device : List.of(one, other, one, other)) {
                IoBuffer large = device.allocate(128 << 10);
                losses.add(threads.submit(() -> {
                    int tries = 0;
                    for (int won = 0; won < 100; tries++) {
                        int seen = read(device);
                        CompletableFuture<Void> write = device.writeAsync(BLOCK, large);
                        won += device.compareAndWrite(0, number(seen), number(seen + 1)) ? 1 : 0;
                        write.get();
                    }
                    return tries - 100;
                }));
            }
        }
        int lost = 0;
        for (Future<Integer> count : losses) {
            lost += count.get();
        }
        expect("two hosts count to 400 among 128 KiB writes, losing " + lost + " races", read(one) == 400 && lost > 0);
    }

    private static void checkReservations(BlockDevice victim, BlockDevice fencer) throws Exception {
        CompletableFuture<ReservationNotice> notice = new CompletableFuture<>();
        victim.addListener(new DeviceListener() {
            @Override
            public void onReservationNotice(ReservationNotice heard) {
                notice.complete(heard);
            }
        });
        victim.flush();
        victim.reserve(register(1));
        fencer.reserve(register(2));
        boolean reported = true;
        for (ReservationType type : ReservationType.values()) {
            fencer.reserve(acquire(2, type));
            reported &= victim.reservations().type().equals(Optional.of(type));
            if (type == ReservationType.EXCLUSIVE_ACCESS_ALL_REGISTRANTS) {
                fencer.reserve(preemptAndAbort(2, 1, type));
            } else {
                fencer.reserve(ReservationCommand.release(2, type));
            }
        }
        expect("each type of reservation is reported", reported);
        expect(
                "a registrant hears of a release",
                notice.get(30, TimeUnit.SECONDS) == ReservationNotice.RESERVATION_RELEASED);
        ReservationReport.Registrant left = fencer.reservations().registrants().getFirst();
        expect("preempting leaves the fencer", left.key() == 2 && left.hostId().equals(new UUID(1, 2)));
        boolean refused = false;
        try {
            victim.write(0, number(9));
        } catch (NvmeException e) {
            refused = e.isReservationConflict();
        }
        expect("the victim's write is refused", refused);
        fencer.reserve(clear(2));
    }

    private static void expect(String what, boolean holds) {
        if (!holds) {
            throw new AssertionError("not so: " + what);
        }
        System.out.println("  ok  " + what);
    }

    private static byte[] number(int value) {
        return ByteBuffer.allocate(BLOCK).putInt(BLOCK - 4, value).array();
    }

    private static int read(BlockDevice device) throws IOException {
        ByteBuffer block = ByteBuffer.allocate(BLOCK);
        device.read(0, block);
        return block.getInt(BLOCK - 4);
    }

    private static BlockDevice open(URI uri, int host) throws IOException {
        return BlockDevice.open(
                uri,
                Options.builder()
                        .hostNqn("nqn.2026-12.org.example:host" + host)
                        .hostId(new UUID(1, host))
                        .build());
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    /** SPDK's host waits only 500 ms for Connect by default, which a JVM's first answer can miss on a busy machine. */
    private static String configuration(Setup setup, int ourPort, int theirPort) {
        return """
            {"subsystems": [
              {"subsystem": "bdev", "config": [
                {"method": "bdev_nvme_set_options", "params": {"rdma_cm_event_timeout_ms": 30000}},
                {"method": "bdev_malloc_create", "params": {"name": "memory", "num_blocks": 2048, "block_size": 4096}},
                {"method": "bdev_nvme_attach_controller", "params": {"name": "ours", "trtype": "%5$s", "adrfam": "IPv4",
                  "traddr": "127.0.0.1", "trsvcid": "%d", "subnqn": "%s", "fabrics_connect_timeout_us": 30000000}}]},
              {"subsystem": "nvmf", "config": [
                {"method": "nvmf_create_transport", "params": {"trtype": "%5$s"}},
                {"method": "nvmf_create_subsystem", "params": {"nqn": "%s", "allow_any_host": true}},
                {"method": "nvmf_subsystem_add_ns", "params": {"nqn": "%3$s", "namespace": {"bdev_name": "memory"}}},
                {"method": "nvmf_subsystem_add_ns", "params": {"nqn": "%3$s", "namespace": {"bdev_name": "oursn1"}}},
                {"method": "nvmf_subsystem_add_listener", "params": {"nqn": "%3$s",
                  "listen_address": {"trtype": "%5$s", "adrfam": "IPv4", "traddr": "127.0.0.1", "trsvcid": "%d"}}}]}]}
            """.formatted(ourPort, OURS, THEIRS, theirPort, setup.transport().toUpperCase(Locale.ROOT));
    }

    private static Process start(String program, Path directory, String configuration) throws Exception {
        Path file = Files.writeString(directory.resolve("nvmf_tgt.json"), configuration);
        Path log = directory.resolve("nvmf_tgt.log");
        List<String> command = new ArrayList<>(List.of(program, "-c", file.toString()));
        // With two cores, SPDK's host has two I/O queues.
        command.addAll(List.of("-m", "0x3"));
        command.addAll(List.of("--num-trace-entries", "0")); // Else each run leaves a file in /dev/shm.
        command.addAll(List.of("--no-huge", "-s", "1024", "--no-pci", "--no-rpc-server", "--disable-cpumask-locks"));
        Process spdk = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        Runtime.getRuntime().addShutdownHook(new Thread(spdk::destroyForcibly));
        while (!Files.readString(log).contains("Target Listening")) {
            if (spdk.waitFor(100, TimeUnit.MILLISECONDS)) {
                throw new IOException("nvmf_tgt ended before it listened:\n" + Files.readString(log));
            }
        }
        return spdk;
    }
}
