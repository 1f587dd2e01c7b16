package io.nvmf4j.interop.lab;

import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.LifecycleMethodExecutionExceptionHandler;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.jupiter.api.extension.TestExecutionExceptionHandler;
import org.junit.platform.commons.support.AnnotationSupport;

/**
 * Hands a {@link Lab} to the methods of a {@link LabTest}, and adds the place of its logs to their failures. JUnit's
 * thread owns it. JUnit's stores close each lab after its test or class.
 */
final class LabExtension
        implements ParameterResolver, TestExecutionExceptionHandler, LifecycleMethodExecutionExceptionHandler {
    private static final Namespace NAMESPACE = Namespace.create(LabExtension.class);

    /**
     * This JVM's guests. Each runs from its first use until the JVM ends, and an idle one costs only memory. They are
     * not in JUnit's root store, because Surefire makes a new one for each class when it uses several JVMs.
     */
    private static final Map<Guest.Driver, Guest> GUESTS = new ConcurrentHashMap<>();

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> GUESTS.values().forEach(Guest::close)));
    }

    private static Guest guestWith(Guest.Driver driver) {
        return GUESTS.compute(driver, (_, guest) -> guest != null && guest.isAlive() ? guest : Guest.boot(driver));
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return parameter.getParameter().getType() == Lab.class;
    }

    @Override
    public Lab resolveParameter(ParameterContext parameter, ExtensionContext context) {
        // A store also sees its parents' entries. The key is the context's id, so that a test does not get its class's
        // lab.
        return context.getStore(NAMESPACE).getOrComputeIfAbsent(context.getUniqueId(), _ -> open(context), Lab.class);
    }

    private static Lab open(ExtensionContext context) {
        Class<?> testClass = context.getRequiredTestClass();
        Fabric fabric = AnnotationSupport.findAnnotation(testClass, LabTest.class, context.getEnclosingTestClasses())
                .orElseThrow()
                .value();
        String className =
                testClass.getName().substring(testClass.getPackageName().length() + 1);
        String name =
                className + "." + context.getTestMethod().map(Method::getName).orElse("class");
        return new Lab(guestWith(fabric.driver()), fabric, name.replaceAll("[^\\w.]", "."));
    }

    @Override
    public void handleTestExecutionException(ExtensionContext context, Throwable failure) throws Throwable {
        throw withLogs(context, failure);
    }

    @Override
    public void handleBeforeAllMethodExecutionException(ExtensionContext context, Throwable failure) throws Throwable {
        throw withLogs(context, failure);
    }

    @Override
    public void handleBeforeEachMethodExecutionException(ExtensionContext context, Throwable failure) throws Throwable {
        throw withLogs(context, failure);
    }

    @Override
    public void handleAfterEachMethodExecutionException(ExtensionContext context, Throwable failure) throws Throwable {
        throw withLogs(context, failure);
    }

    @Override
    public void handleAfterAllMethodExecutionException(ExtensionContext context, Throwable failure) throws Throwable {
        throw withLogs(context, failure);
    }

    private static Throwable withLogs(ExtensionContext context, Throwable failure) {
        for (var scope = context; scope != null; scope = scope.getParent().orElse(null)) {
            Lab lab = scope.getStore(NAMESPACE).get(scope.getUniqueId(), Lab.class);
            if (lab != null) {
                return lab.withLogs(failure);
            }
        }
        return failure;
    }
}
