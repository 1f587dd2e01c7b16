package io.nvmf4j.interop;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Checkout;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Checks that whatever the manual refers to exists, and that the pages which the source refers to exist. */
class ManualTest {
    private static final Path ROOT = Checkout.root();
    private static final Path DOCS = ROOT.resolve("docs");
    private static final List<Path> FILES = sourceFiles(ROOT).toList();
    private static final List<Path> PAGES =
            FILES.stream().filter(file -> file.toString().endsWith(".md")).toList();

    @Test
    void everyLinkAndAnchorResolves() {
        List<String> broken = new ArrayList<>();
        for (Path page : PAGES) {
            for (String link : find("]\\((?!https?:)([^)]+)\\)", prose(page))) {
                String[] parts = link.split("#", 2);
                Path target = parts[0].isEmpty() ? page : page.resolveSibling(parts[0]);
                if (!Files.exists(target)
                        || (parts.length > 1 && !anchors(target).contains(parts[1]))) {
                    broken.add(ROOT.relativize(page) + ": " + link);
                }
            }
        }
        assertThat(PAGES).contains(ROOT.resolve("README.md"));
        assertThat(broken).isEmpty();
    }

    @Test
    void theReadmeLinksToEveryPage() {
        List<String> pages = PAGES.stream()
                .filter(page -> page.startsWith(DOCS))
                .map(page -> ROOT.relativize(page).toString())
                .toList();
        assertThat(find("]\\(([^)#]+)", prose(ROOT.resolve("README.md")))).containsAll(pages);
    }

    @Test
    void everyPageThatTheSourceNamesExists() {
        assertThat(FILES.stream().flatMap(file -> find("(?:docs/|[Ss]ee )([a-z-]+\\.md)", read(file)).stream()))
                .isNotEmpty()
                .allSatisfy(name -> assertThat(DOCS.resolve(name)).exists());
    }

    @Test
    void everyTestThatAPageNamesExists() {
        List<String> files =
                FILES.stream().map(file -> file.getFileName().toString()).toList();
        assertThat(PAGES.stream().flatMap(page -> find("`([A-Z]\\w+(?:Test|Contract))`", prose(page)).stream()))
                .isNotEmpty()
                .filteredOn(name -> !files.contains(name + ".java"))
                .isEmpty();
    }

    /** The anchors that GitHub makes from a page's headings. */
    private static List<String> anchors(Path page) {
        return find("(?m)^#+ (.+)$", prose(page)).stream()
                .map(heading -> heading.toLowerCase(Locale.ROOT)
                        .replaceAll("[^\\w -]", "")
                        .replace(' ', '-'))
                .toList();
    }

    /** A page without its fenced code, in which a shell's prompt would pass for a heading. */
    private static String prose(Path page) {
        return read(page).replaceAll("(?s)```.*?```", "");
    }

    private static List<String> find(String regex, String text) {
        return Pattern.compile(regex)
                .matcher(text)
                .results()
                .map(match -> match.group(1))
                .toList();
    }

    /** Reads any file, binary ones too. The names that the tests look for are ASCII. */
    private static String read(Path file) {
        try {
            return Files.readString(file, ISO_8859_1);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The files in a directory and below, without build output, hidden files and large ones such as disk images. */
    private static Stream<Path> sourceFiles(Path directory) {
        try (Stream<Path> entries = Files.list(directory)) {
            return entries
                    .filter(entry -> !entry.getFileName().toString().matches("build|\\..*"))
                    .filter(entry -> entry.toFile().length() < 1 << 20)
                    .toList()
                    .stream()
                    .flatMap(entry -> Files.isDirectory(entry) ? sourceFiles(entry) : Stream.of(entry));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
