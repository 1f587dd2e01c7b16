package io.nvmf4j.interop.sim;

import io.nvmf4j.interop.sim.world.EventCounts;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The command {@code interop-tests/simulate}. Each job is a process, since the leak check counts a whole process's
 * regions.
 */
public final class Simulate {
    private static final String USAGE = """
            usage: simulate [OPTION...] FIRST_SEED COUNT   runs a range of seeds
                   simulate [OPTION...] SEED               replays one seed with a trace

              --jobs=N       runs N processes; one for each processor unless given
              --keep-going   does not stop a process after 20 failures
              --no-fencing   has the library retry writes in doubt at once, which must fail""";
    private static final Pattern OPTION = Pattern.compile("--no-fencing|--keep-going|--jobs=[1-9]\\d{0,2}");
    private static final Pattern COUNT = Pattern.compile(" *(\\d+)  (.*)");
    private static final Pattern SUMMARY = Pattern.compile("(\\d+) seeds from \\d+, (\\d+) failed, .* trace hash (.*)");
    private static final int MAX_FAILURES = 20;

    /** A new process takes about as long to warm up as this many seeds. */
    private static final int LEAST_SEEDS_PER_JOB = 1000;

    private final List<String> options;
    private EventCounts counts = new EventCounts();
    private long done;
    private long failures;

    /** A sum, so that it does not depend on the number of jobs. */
    private long hash;

    private Simulate(List<String> options) {
        this.options = options;
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        List<String> options =
                Stream.of(arguments).takeWhile(OPTION.asMatchPredicate()).toList();
        List<String> numbers = List.of(arguments).subList(options.size(), arguments.length);
        if (!String.join(" ", numbers).matches("\\d{1,18}( [1-9]\\d{0,14})?")) {
            System.err.println(USAGE);
            System.exit(2);
        }
        boolean replays = numbers.size() == 1;
        Simulate command = new Simulate(options);
        command.run(Long.parseLong(numbers.getFirst()), replays ? 1 : Long.parseLong(numbers.get(1)), replays);
        System.exit(command.failures == 0 ? 0 : 1);
    }

    private void run(long firstSeed, long count, boolean traced) throws IOException, InterruptedException {
        long startNanos = System.nanoTime();
        int jobs = options.stream()
                .filter(option -> option.startsWith("--jobs="))
                .map(option -> Integer.parseInt(option.substring("--jobs=".length())))
                .reduce((_, last) -> last)
                .orElse(Math.clamp(
                        count / LEAST_SEEDS_PER_JOB, 1, Runtime.getRuntime().availableProcessors()));
        if (jobs == 1 || count < jobs) {
            runHere(firstSeed, count, traced ? System.out : null);
        } else {
            runInJobs(firstSeed, count, jobs);
        }
        double seconds = (System.nanoTime() - startNanos) / 1e9;
        System.out.print(counts);
        System.out.printf(
                Locale.ROOT,
                "%d seeds from %d, %d failed, in %.1f s (%.0f a second), trace hash %016x%n",
                done,
                firstSeed,
                failures,
                seconds,
                done / seconds,
                hash);
    }

    private void runHere(long firstSeed, long count, PrintStream trace) throws IOException {
        try (Simulator simulator = new Simulator(!options.contains("--no-fencing"), trace)) {
            counts = simulator.counts;
            for (; done < count && (failures < MAX_FAILURES || options.contains("--keep-going")); done++) {
                try {
                    hash += simulator.run(firstSeed + done);
                } catch (AssertionError e) {
                    failures++;
                    System.out.println(e.getMessage());
                    if (trace != null) {
                        e.getCause().printStackTrace(trace);
                    }
                }
            }
        }
    }

    private void runInJobs(long firstSeed, long count, int jobs) throws IOException, InterruptedException {
        List<Thread> readers = new ArrayList<>();
        List<Process> processes = new ArrayList<>();
        for (int job = 0; job < jobs; job++) {
            long from = count * job / jobs;
            Process process = startJob(firstSeed + from, count * (job + 1) / jobs - from);
            Runtime.getRuntime().addShutdownHook(new Thread(process::destroy));
            processes.add(process);
            readers.add(Thread.startVirtualThread(
                    () -> process.inputReader().lines().forEach(this::onJobLine)));
        }
        for (int job = 0; job < jobs; job++) {
            readers.get(job).join();
            processes.get(job).waitFor();
        }
        if (failures == 0 && done != count) {
            throw new IOException("a job ended before its last seed, with the statuses "
                    + processes.stream().map(Process::exitValue).toList());
        }
    }

    private Process startJob(long firstSeed, long count) throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), Simulate.class.getName()));
        command.addAll(options);
        command.addAll(List.of("--jobs=1", Long.toString(firstSeed), Long.toString(count)));
        return new ProcessBuilder(command)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
    }

    private synchronized void onJobLine(String line) {
        Matcher count = COUNT.matcher(line);
        Matcher summary = SUMMARY.matcher(line);
        if (count.matches()) {
            counts.add(count.group(2), Long.parseLong(count.group(1)));
        } else if (summary.matches()) {
            done += Long.parseLong(summary.group(1));
            failures += Long.parseLong(summary.group(2));
            hash += Long.parseUnsignedLong(summary.group(3), 16);
        } else {
            System.out.println(line);
        }
    }
}
