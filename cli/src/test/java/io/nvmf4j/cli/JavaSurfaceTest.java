package io.nvmf4j.cli;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What the libraries export, and what they need. */
class JavaSurfaceTest {
    private static final Set<String> EXPORTED =
            Set.of(BlockDevice.class.getPackageName(), Target.class.getPackageName(), Backend.class.getPackageName());

    private static final List<Class<?>> ONE_OF_EACH_LIBRARY = List.of(
            io.nvmf4j.proto.fabrics.Nqn.class,
            io.nvmf4j.core.reactor.Reactor.class,
            io.nvmf4j.rdma.RdmaTransport.class,
            io.nvmf4j.tcp.TcpTransport.class,
            Backend.class,
            Target.class,
            BlockDevice.class);

    @Test
    void everyExportedMemberIsListed() throws Exception {
        List<String> lines = new ArrayList<>();
        for (Class<?> type : exportedTypes()) {
            String name = type.getCanonicalName().substring("io.nvmf4j.".length());
            lines.add(name + kind(type));
            signatures(type).forEach(signature -> lines.add(name + ": " + withoutPackages(signature, type)));
        }
        new Listing("java").mustBe(lines);
    }

    @Test
    void noSignatureNamesAHiddenType() throws Exception {
        List<String> exported = exportedTypes().stream().map(Class::getName).toList();
        Pattern ours = Pattern.compile("io\\.nvmf4j(\\.[a-z]+)+\\.[\\w$]+");
        Stream<String> named = exportedTypes().stream()
                .flatMap(JavaSurfaceTest::signatures)
                .flatMap(signature -> ours.matcher(signature).results())
                .map(match -> match.group());
        assertThat(named).isNotEmpty().isSubsetOf(exported);
    }

    @Test
    void theLibrariesExportThreePackagesAndNeedOnlyTheJdkAndEachOther() throws Exception {
        List<String> open = new ArrayList<>();
        for (Class<?> member : ONE_OF_EACH_LIBRARY) {
            ModuleDescriptor module = moduleOf(member).descriptor();
            module.exports().stream().filter(one -> !one.isQualified()).forEach(one -> open.add(one.source()));
            assertThat(module.requires())
                    .filteredOn(one -> !one.modifiers().contains(ModuleDescriptor.Requires.Modifier.STATIC))
                    .extracting(ModuleDescriptor.Requires::name)
                    .as("what %s requires: neither a transport nor an end", module.name())
                    .isSubsetOf("java.base", "io.nvmf4j.proto", "io.nvmf4j.core", "io.nvmf4j.backends");
        }
        assertThat(open).containsExactlyInAnyOrderElementsOf(EXPORTED);
    }

    /** An interface that users implement names its abstract methods, because one more would break them. */
    private static String kind(Class<?> type) {
        if (!type.isInterface() || type.isSealed()) {
            return type.isInterface() ? " is a sealed interface" : type.isEnum() ? " is an enum" : " is a class";
        }
        return Stream.of(type.getDeclaredMethods())
                .filter(method -> Modifier.isAbstract(method.getModifiers()))
                .map(Method::getName)
                .sorted()
                .collect(joining(", ", " is an interface to implement with [", "]"));
    }

    private static Stream<String> signatures(Class<?> type) {
        return Stream.of(
                        visible(type.getDeclaredFields()).map(field -> field.toGenericString()),
                        visible(type.getDeclaredConstructors()).map(constructor -> constructor.toGenericString()),
                        visible(type.getDeclaredMethods())
                                .filter(method ->
                                        !type.isEnum() || !method.getName().matches("values|valueOf"))
                                .map(Method::toGenericString))
                .flatMap(signatures -> signatures);
    }

    private static <T extends Member> Stream<T> visible(T[] members) {
        return Stream.of(members).filter(member -> isVisible(member.getModifiers()) && !member.isSynthetic());
    }

    private static boolean isVisible(int modifiers) {
        return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
    }

    private static String withoutPackages(String signature, Class<?> type) {
        return signature
                .replace(type.getName() + ".", "")
                .replaceAll("\\b(public|abstract|default|final) |\\b([a-z0-9]+\\.)+", "")
                .replace('$', '.');
    }

    private static List<Class<?>> exportedTypes() throws Exception {
        List<Class<?>> types = new ArrayList<>();
        for (Class<?> member : List.of(BlockDevice.class, Target.class, Backend.class)) {
            for (String name : classNames(moduleOf(member), member.getPackageName())) {
                Class<?> type = Class.forName(name, false, member.getClassLoader());
                if (isVisible(type.getModifiers())
                        && isVisible(type.getNestHost().getModifiers())) {
                    types.add(type);
                }
            }
        }
        return types;
    }

    private static List<String> classNames(ModuleReference module, String packageName) throws IOException {
        try (ModuleReader reader = module.open()) {
            return reader.list()
                    .filter(entry -> entry.matches(packageName + "/[\\w$]+\\.class"))
                    .map(entry -> entry.replace(".class", "").replace('/', '.'))
                    .toList();
        }
    }

    private static ModuleReference moduleOf(Class<?> member) throws Exception {
        Path location = Path.of(
                member.getProtectionDomain().getCodeSource().getLocation().toURI());
        return ModuleFinder.of(location).findAll().iterator().next();
    }
}
