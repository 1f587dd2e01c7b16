package io.nvmf4j.benchmarks;

import java.util.List;
import java.util.Locale;

/** Draws our pair's speed against SPDK's: a bar for each median, and a line from the lowest round to the highest. */
final class Chart {
    private static final int WIDTH = 860;
    private static final int LEFT = 370;
    private static final int PLOT_WIDTH = 420;
    private static final int TOP = 62;
    private static final int ROW_HEIGHT = 26;

    private Chart() {}

    static String svg(List<Comparison> rows) {
        double highest = rows.stream()
                .mapToDouble(row -> row.speed(Suite.OUR_PAIR).max())
                .max()
                .orElse(1);
        double scale = PLOT_WIDTH / Math.max(highest, 2);
        int bottom = TOP + rows.size() * ROW_HEIGHT;
        StringBuilder svg = new StringBuilder(format("""
                <svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
                <rect width="100%%" height="100%%" fill="white"/>
                <text x="12" y="24" font-size="15" font-weight="bold">nvmf4j beside SPDK, one core for each end</text>
                <text x="12" y="43" fill="#555">Speed as a multiple of SPDK's: the median round, and the lowest to the highest</text>
                """, WIDTH, bottom + 28));
        for (int i = 0; i < rows.size(); i++) {
            Comparison.Spread speed = rows.get(i).speed(Suite.OUR_PAIR);
            int middle = TOP + i * ROW_HEIGHT + ROW_HEIGHT / 2;
            svg.append(format(
                    "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n",
                    LEFT - 8, middle + 4, rows.get(i).title));
            svg.append(format(
                    "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"16\" fill=\"#6aa5dc\"/>\n",
                    LEFT, middle - 8, speed.median() * scale));
            svg.append(format(
                    "<path d=\"M%.1f %dH%.1f\" stroke=\"#123\"/>\n",
                    LEFT + speed.min() * scale, middle, LEFT + speed.max() * scale));
            svg.append(format(
                    "<text x=\"%d\" y=\"%d\" text-anchor=\"end\" font-weight=\"bold\">%.2fx</text>\n",
                    WIDTH - 12, middle + 4, speed.median()));
        }
        svg.append(format(
                "<path d=\"M%.1f %dV%d\" stroke=\"#c33\" stroke-dasharray=\"4 3\"/>\n",
                LEFT + scale, TOP - 4, bottom + 4));
        svg.append(format(
                "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\" fill=\"#c33\">SPDK</text>\n",
                LEFT + scale, bottom + 18));
        return svg + "</svg>\n";
    }

    @SuppressWarnings("AnnotateFormatMethod")
    private static String format(String template, Object... values) {
        return String.format(Locale.ROOT, template, values);
    }
}
