package io.nvmf4j.interop.lab;

/** How a script ended. A script that a signal killed has the status 128 plus the signal's number. */
public record Result(String script, int status, String stdout, String stderr) {
    private static final int SHOWN_CHARACTERS = 4000;

    /** Returns this result if the status is 0, and otherwise fails the test with the script and its output. */
    public Result orFail() {
        if (status != 0) {
            throw new AssertionError(toString());
        }
        return this;
    }

    @Override
    public String toString() {
        return "status " + status + " from " + describe(script, stdout, stderr);
    }

    static String describe(String script, String stdout, String stderr) {
        return script.strip() + "\n--- stdout\n" + tail(stdout) + "--- stderr\n" + tail(stderr);
    }

    private static String tail(String text) {
        return text.length() <= SHOWN_CHARACTERS ? text : "..." + text.substring(text.length() - SHOWN_CHARACTERS);
    }
}
