package io.nvmf4j.interop;

import static com.tngtech.archunit.base.DescribedPredicate.alwaysTrue;
import static com.tngtech.archunit.base.DescribedPredicate.describe;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.Dependency;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import io.nvmf4j.interop.lab.Checkout;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Holds the product's packages to the order in which docs/architecture.md lists them. */
class ArchitectureTest {
    private static final String ROOT = "io.nvmf4j.";
    private static final int MAX_CLASSES = 25;

    /**
     * A public package declares the types that its internal packages implement, so it comes before them. Only its
     * factories and its helpers may call those implementations. A permits clause does not count as a use.
     */
    private static final Set<String> FACTORIES = Set.of(
            "backends.Backends",
            "backends.FileBuilder",
            "backends.RbdBuilder",
            "initiator.BlockDevice",
            "initiator.Discovery",
            "initiator.IoStatus",
            "initiator.Options",
            "initiator.ReservationCommand");

    private static final DescribedPredicate<JavaClass> A_FACTORY = describe(
            "a public factory",
            type -> FACTORIES.contains(type.getName().replace(ROOT, "").replaceFirst("\\$.*", "")));

    /** The classes that are written by hand in the product's sources. The class path has those of tests too. */
    private static final JavaClasses PRODUCT = new ClassFileImporter()
            .withImportOption(location -> !location.contains("/generated/"))
            .withImportOption(location ->
                    isSource(location.asURI().toString().replaceFirst(".*/(io/nvmf4j/[^$.]+).*", "$1.java")))
            .importPackages("io.nvmf4j");

    @Test
    void noPackagesFormACycle() {
        slices().matching("io.nvmf4j.(**)")
                .should()
                .beFreeOfCycles()
                .ignoreDependency(A_FACTORY, alwaysTrue())
                .check(PRODUCT);
    }

    @Test
    void aPackageUsesOnlyThoseListedBeforeIt() throws IOException {
        List<String> order = listedPackages();
        assertThat(order).containsExactlyInAnyOrderElementsOf(classesByPackage().keySet());
        assertThat(PRODUCT.stream()
                        .filter(A_FACTORY.negate())
                        .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                        .filter(use -> order.indexOf(use.getTargetClass().getPackageName())
                                > order.indexOf(use.getOriginClass().getPackageName()))
                        .map(Dependency::getDescription))
                .isEmpty();
    }

    @Test
    void aPackageIsSmall() {
        assertThat(classesByPackage())
                .isNotEmpty()
                .allSatisfy((name, count) -> assertThat(count).as(name).isLessThanOrEqualTo(MAX_CLASSES));
    }

    @Test
    void aPackageDescribesItself() throws IOException {
        assertThat(listedPackages())
                .isNotEmpty()
                .allMatch(name -> isSource(name.replace('.', '/') + "/package-info.java"));
    }

    @Test
    void noTwoClassesShareAName() {
        assertThat(topLevelClasses().map(JavaClass::getSimpleName)).doesNotHaveDuplicates();
    }

    @Test
    void theDaemonKnowsNothingOfPicocli() {
        noClasses()
                .that(resideInAPackage("io.nvmf4j.daemon.."))
                .should()
                .dependOnClassesThat(resideInAPackage("picocli.."))
                .check(PRODUCT);
    }

    private static boolean isSource(String file) {
        return Arrays.stream(Checkout.root().toFile().listFiles())
                .anyMatch(module -> Files.exists(module.toPath().resolve("src/main/java", file)));
    }

    private static Stream<JavaClass> topLevelClasses() {
        return PRODUCT.stream()
                .filter(type -> type.isTopLevelClass() && !type.getSimpleName().equals("package-info"));
    }

    private static Map<String, Long> classesByPackage() {
        return topLevelClasses().collect(groupingBy(JavaClass::getPackageName, counting()));
    }

    private static List<String> listedPackages() throws IOException {
        String page = Files.readString(Checkout.root().resolve("docs/architecture.md"));
        String section = page.split("(?m)^## Packages$", 2)[1].split("(?m)^## ", 2)[0];
        return Pattern.compile("(?m)^\\| `([a-z.]+)` \\|")
                .matcher(section)
                .results()
                .map(row -> ROOT + row.group(1))
                .toList();
    }
}
