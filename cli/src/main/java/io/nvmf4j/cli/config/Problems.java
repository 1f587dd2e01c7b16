package io.nvmf4j.cli.config;

import io.nvmf4j.proto.Text;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/** All that is wrong with one file. The thread that reads the file owns it. */
public final class Problems {
    /** The line is 0 for the file as a whole. */
    public record Problem(Path file, int line, boolean error, String message) {
        public String place() {
            return Text.printable(file + (line == 0 ? "" : ":" + line));
        }

        @Override
        public String toString() {
            return place() + (error ? ": error: " : ": warning: ") + message;
        }
    }

    /** Base64 has capitals within it, and the words of a parser's message do not. */
    private static final Pattern LIKE_A_KEY = Pattern.compile("(?=[\\p{Alnum}+/]+\\p{Upper})[\\p{Alnum}+/]{10,}");

    private final Path file;
    private final Set<Problem> problems = new LinkedHashSet<>();

    Problems(Path file) {
        this.file = file;
    }

    public void error(int line, String message) {
        problems.add(new Problem(file, line, true, Text.printable(message)));
    }

    /** A parser quotes the token that it stopped at, which may be a key without the prefix that would give it away. */
    void syntaxError(int line, String message) {
        error(line, LIKE_A_KEY.matcher(message).replaceAll("(hidden)"));
    }

    public void warn(int line, String message) {
        problems.add(new Problem(file, line, false, Text.printable(message)));
    }

    public boolean hasErrors() {
        return problems.stream().anyMatch(Problem::error);
    }

    /** By line. */
    public List<Problem> all() {
        return problems.stream().sorted(Comparator.comparingInt(Problem::line)).toList();
    }

    /** Names the choice that is nearest to a word, or else all of them. */
    static String suggest(String word, Collection<String> choices) {
        return choices.stream()
                .min(Comparator.comparingInt(choice -> distance(word, choice)))
                .filter(choice -> distance(word, choice) <= Math.clamp(word.length() / 3, 1, 4))
                .map(choice -> "did you mean " + Text.quote(choice) + "?")
                .orElse(choices.isEmpty() ? "there is none" : "choose from " + String.join(", ", choices));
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
