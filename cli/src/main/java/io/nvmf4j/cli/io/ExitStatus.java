package io.nvmf4j.cli.io;

/** The exit statuses of the command. */
public final class ExitStatus {
    public static final int OK = 0;
    public static final int FAILED = 1;

    /** Bad usage or a bad configuration. */
    public static final int USAGE = 2;

    private ExitStatus() {}
}
