package io.nvmf4j.core.machine;

import io.nvmf4j.proto.Text;
import java.util.BitSet;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** A set of CPU numbers, written in Linux's list format, such as {@code 0-3,8}. Immutable. */
public final class CpuList {
    public static final CpuList EMPTY = new CpuList(new BitSet());

    /** The most that Linux can be built for. */
    static final int MAX_CPUS = 8192;

    private static final Pattern RANGE = Pattern.compile("\\s*(\\d{1,9})\\s*(?:-\\s*(\\d{1,9})\\s*)?");

    private final BitSet cpus;

    private CpuList(BitSet cpus) {
        this.cpus = cpus;
    }

    /** Throws {@link IllegalArgumentException} unless the text is a list of at least one CPU. */
    public static CpuList parse(String text) {
        BitSet cpus = new BitSet();
        for (String part : text.split(",", -1)) {
            Matcher range = RANGE.matcher(part);
            if (!range.matches()) {
                throw new IllegalArgumentException(
                        Text.quote(text) + " is not a list of CPUs: write numbers and ranges, such as 0-3,8");
            }
            int first = number(Integer.parseInt(range.group(1)));
            int last = range.group(2) == null ? first : number(Integer.parseInt(range.group(2)));
            if (last < first) {
                throw new IllegalArgumentException(
                        "the CPU range " + first + "-" + last + " runs backwards: write " + last + "-" + first);
            }
            cpus.set(first, last + 1);
        }
        return new CpuList(cpus);
    }

    public static CpuList of(int... numbers) {
        BitSet cpus = new BitSet();
        IntStream.of(numbers).forEach(cpu -> cpus.set(number(cpu)));
        return new CpuList(cpus);
    }

    private static int number(int cpu) {
        if (cpu < 0 || cpu >= MAX_CPUS) {
            throw new IllegalArgumentException("a CPU's number must be from 0 to " + (MAX_CPUS - 1) + ", not " + cpu);
        }
        return cpu;
    }

    /** From the kernel's bit mask. */
    static CpuList ofMask(long[] words) {
        return new CpuList(BitSet.valueOf(words));
    }

    /** As the kernel takes it. */
    public long[] mask() {
        return cpus.toLongArray();
    }

    public int size() {
        return cpus.cardinality();
    }

    public boolean isEmpty() {
        return cpus.isEmpty();
    }

    /** In ascending order. */
    public IntStream stream() {
        return cpus.stream();
    }

    boolean contains(int cpu) {
        return cpus.get(cpu);
    }

    public CpuList with(CpuList other) {
        BitSet both = (BitSet) cpus.clone();
        both.or(other.cpus);
        return new CpuList(both);
    }

    public CpuList without(CpuList other) {
        BitSet rest = (BitSet) cpus.clone();
        rest.andNot(other.cpus);
        return new CpuList(rest);
    }

    CpuList within(CpuList other) {
        return without(without(other));
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof CpuList list && cpus.equals(list.cpus);
    }

    @Override
    public int hashCode() {
        return cpus.hashCode();
    }

    @Override
    public String toString() {
        StringJoiner text = new StringJoiner(",");
        int first = cpus.nextSetBit(0);
        while (first >= 0) {
            int end = cpus.nextClearBit(first);
            text.add(end == first + 1 ? Integer.toString(first) : first + "-" + (end - 1));
            first = cpus.nextSetBit(end);
        }
        return text.toString();
    }
}
