package io.nvmf4j.interop.lab;

import java.util.List;

/** The guest kernel's log from a mark onwards. Immutable; each call reads the log anew. */
public final class KernelLog {
    private final Shell shell;
    private final String mark;

    /** The mark must have been written to /dev/kmsg. */
    KernelLog(Shell shell, String mark) {
        this.shell = shell;
        this.mark = mark;
    }

    /** Returns every message since the mark, without timestamps. */
    public List<String> lines() {
        return since("dmesg --notime");
    }

    /** Returns the messages of level "err" or worse. The NVMe host reports routine progress as warnings. */
    public List<String> errors() {
        return since("dmesg --notime --level emerg,alert,crit,err");
    }

    /** Returns the command that writes a mark. It is at level "err" so that it survives the filter of errors(). */
    static String markCommand(String mark) {
        return "echo " + Shell.quote("<11>" + mark) + " > /dev/kmsg";
    }

    private List<String> since(String dmesg) {
        List<String> lines = shell.output(dmesg).lines().toList();
        int index = lines.lastIndexOf(mark);
        if (index < 0) {
            throw new AssertionError("the kernel's log has overflowed since " + mark);
        }
        return lines.stream()
                .skip(index + 1L)
                .filter(line -> !line.startsWith(Lab.MARK_PREFIX))
                .toList();
    }
}
