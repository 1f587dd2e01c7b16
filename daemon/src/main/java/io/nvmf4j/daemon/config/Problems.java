package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.Text;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** All that is wrong with one file. The thread that reads the file owns it. */
public final class Problems {
    /** The line is 0 for the file as a whole. */
    public record Problem(Path file, int line, boolean error, String message) {
        public String place() {
            return Text.printable(file + (line == 0 ? "" : ":" + line));
        }

        public String severity() {
            return error ? "error" : "warning";
        }

        @Override
        public String toString() {
            return place() + ": " + severity() + ": " + message;
        }
    }

    /** Base64 has capitals within it, and the words of a parser's message do not. */
    private static final Pattern LIKE_A_KEY = Pattern.compile("(?=[\\p{Alnum}+/]+\\p{Upper})[\\p{Alnum}+/]{10,}");

    /** Longer than any name in quotes, such as a path that the system's message repeats. */
    private static final Pattern LONG_WORD = Pattern.compile("\\S{240,}");

    /** Of errors, and of warnings. */
    private static final int MAX_LISTED = 1000;

    private static final int MAX_CHOICES = 20;
    private static final int MAX_EDITS = 4;
    private static final int SYNTAX_ERROR_END = 160;

    private final Path file;
    private final Set<Problem> problems = new LinkedHashSet<>();
    private int errors;
    private int warnings;

    Problems(Path file) {
        this.file = file;
    }

    public void error(int line, String message) {
        errors += add(line, true, message, errors) ? 1 : 0;
    }

    /** A parser quotes the token that it stopped at, which may be a key without the prefix that would give it away. */
    void syntaxError(int line, String message) {
        // The token may also be of any length, and comes before the words that explain it.
        String brief = message.length() <= 2 * SYNTAX_ERROR_END
                ? message
                : message.substring(0, SYNTAX_ERROR_END / 2) + "..."
                        + message.substring(message.length() - SYNTAX_ERROR_END);
        error(line, LIKE_A_KEY.matcher(brief).replaceAll("(hidden)"));
    }

    public void warn(int line, String message) {
        warnings += add(line, false, message, warnings) ? 1 : 0;
    }

    /** False for a repeat. Past the limit a problem is only counted. */
    private boolean add(int line, boolean error, String message, int count) {
        if (count >= MAX_LISTED) {
            return true;
        }
        String brief =
                LONG_WORD.matcher(message).replaceAll(word -> Matcher.quoteReplacement(Text.excerpt(word.group())));
        return problems.add(new Problem(file, line, error, Text.printable(brief)));
    }

    public boolean hasErrors() {
        return errors > 0;
    }

    /** By line. */
    public List<Problem> all() {
        List<Problem> all = new ArrayList<>(problems);
        all.sort(Comparator.comparingInt(Problem::line));
        if (warnings > MAX_LISTED) {
            all.add(new Problem(file, 0, false, "it has " + (warnings - MAX_LISTED) + " more warnings"));
        }
        if (errors > MAX_LISTED) {
            all.add(new Problem(file, 0, true, "it has " + (errors - MAX_LISTED) + " more errors"));
        }
        return all;
    }

    /** Names the choice that is nearest to a word, or else lists them. */
    static String suggest(String word, Collection<String> choices) {
        return choices.stream()
                .filter(choice -> Math.abs(choice.length() - word.length()) <= MAX_EDITS)
                .min(Comparator.comparingInt(choice -> distance(word, choice)))
                .filter(choice -> distance(word, choice) <= Math.clamp(word.length() / 3, 1, MAX_EDITS))
                .map(choice -> "did you mean " + Text.quote(choice) + "?")
                .orElse(choices.isEmpty() ? "there is none" : "choose from " + some(choices));
    }

    private static String some(Collection<String> choices) {
        return choices.stream().limit(MAX_CHOICES).collect(Collectors.joining(", "))
                + (choices.size() > MAX_CHOICES ? " and " + (choices.size() - MAX_CHOICES) + " more" : "");
    }

    /** The edits between two words, where swapping two neighbours is one and letter case is none. */
    private static int distance(String first, String second) {
        char[] a = first.toLowerCase(Locale.ROOT).toCharArray();
        char[] b = second.toLowerCase(Locale.ROOT).toCharArray();
        int[][] edits = new int[a.length + 1][b.length + 1];
        for (int i = 0; i <= a.length; i++) {
            for (int j = 0; j <= b.length; j++) {
                int best = i + j;
                if (i > 0 && j > 0) {
                    best = Math.min(edits[i - 1][j], edits[i][j - 1]) + 1;
                    best = Math.min(best, edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1));
                }
                if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                    best = Math.min(best, edits[i - 2][j - 2] + 1);
                }
                edits[i][j] = best;
            }
        }
        return edits[a.length][b.length];
    }
}
