package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.Text;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The errors and warnings of one configuration file. */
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

    /** Matches what may be a base64 key. The words of a parser's message have no capitals after their first letter. */
    private static final Pattern LIKE_A_KEY = Pattern.compile("(?=[\\p{Alnum}+/]+\\p{Upper})[\\p{Alnum}+/]{10,}");

    /** Matches a word that is too long to show, such as a path that a system error repeats. */
    private static final Pattern LONG_WORD = Pattern.compile("\\S{240,}");

    /** The most errors that are listed, and also the most warnings. */
    private static final int MAX_LISTED = 1000;

    private static final int MAX_CHOICES = 20;
    private static final int MAX_EDITS = 4;
    private static final int SYNTAX_ERROR_END = 160;

    private final Path file;
    private final Set<Problem> problems = new LinkedHashSet<>();

    /** Where each name, identifier or storage that must be unique was first seen. */
    final Map<String, String> firstSeen = new HashMap<>();

    private int errors;
    private int warnings;

    Problems(Path file) {
        this.file = file;
    }

    void error(int line, String message) {
        errors += add(line, true, message, errors) ? 1 : 0;
    }

    /**
     * Hides secrets in a parser's message. It quotes the token where it stopped, which may be a key without its DHHC-1
     * prefix.
     */
    void syntaxError(int line, String message) {
        // The token can be of any length, so keep the start of the message and the explanation at its end.
        String brief = message.length() <= 2 * SYNTAX_ERROR_END
                ? message
                : message.substring(0, SYNTAX_ERROR_END / 2) + "..."
                        + message.substring(message.length() - SYNTAX_ERROR_END);
        error(line, LIKE_A_KEY.matcher(brief).replaceAll("(hidden)"));
    }

    public void warn(int line, String message) {
        warnings += add(line, false, message, warnings) ? 1 : 0;
    }

    /** Returns false for a duplicate. Beyond the limit, a problem is counted but not stored. */
    private boolean add(int line, boolean error, String message, int count) {
        if (count >= MAX_LISTED) {
            return true;
        }
        String brief =
                LONG_WORD.matcher(message).replaceAll(word -> Matcher.quoteReplacement(Text.excerpt(word.group())));
        return problems.add(new Problem(file, line, error, Text.printable(brief)));
    }

    boolean hasErrors() {
        return errors > 0;
    }

    /** Sorted by line. */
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

    /** The edit distance, ignoring letter case. Swapping two adjacent letters counts as one edit. */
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
