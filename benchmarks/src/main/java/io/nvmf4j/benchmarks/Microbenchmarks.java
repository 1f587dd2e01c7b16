package io.nvmf4j.benchmarks;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.nvm.Io;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** What the codec and each kind of downcall cost. The native function is {@code labs}, which does next to nothing. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
public class Microbenchmarks {
    private static final FunctionDescriptor LABS = FunctionDescriptor.of(JAVA_LONG, JAVA_LONG);
    private static final MethodHandle PLAIN = Libc.link("labs", LABS);
    private static final MethodHandle CRITICAL = Libc.link("labs", LABS, Linker.Option.critical(false));
    private static final MethodHandle CAPTURING = Libc.link("labs", LABS, Errno.CAPTURE);

    private final MemorySegment wire = Arena.global().allocate(Command.BYTES, 64);
    private final Command sent = new Command();
    private final Command received = new Command();
    private final Completion completion = new Completion();
    private final Errno errno = new Errno();
    private long counter;

    @Benchmark
    public long commandThereAndBack() {
        Io.blocks(sent, Opcode.READ, 1, counter++, 1, false)
                .id(7)
                .keyedSgl(4096, 4096, 9)
                .writeTo(wire, 0);
        return Io.firstBlock(received.readFrom(wire, 0));
    }

    @Benchmark
    public int completionThereAndBack() {
        completion.set(counter++, 1, 1, 7, 0).writeTo(wire, 0);
        return completion.readFrom(wire, 0).status();
    }

    @Benchmark
    public long downcall() throws Throwable {
        return (long) PLAIN.invokeExact(counter);
    }

    @Benchmark
    public long criticalDowncall() throws Throwable {
        return (long) CRITICAL.invokeExact(counter);
    }

    @Benchmark
    public long downcallWithErrno() throws Throwable {
        return (long) CAPTURING.invokeExact(errno.state(), counter);
    }
}
