package io.nvmf4j.interop.lab;

import java.util.Comparator;
import org.junit.jupiter.api.ClassDescriptor;
import org.junit.jupiter.api.ClassOrderer;
import org.junit.jupiter.api.ClassOrdererContext;

/** Runs the classes that need no guest first, then those of each guest together, so that each guest boots once. */
public final class GuestOrder implements ClassOrderer {
    @Override
    public void orderClasses(ClassOrdererContext context) {
        context.getClassDescriptors()
                .sort(Comparator.comparing(GuestOrder::guestName)
                        .thenComparing(descriptor -> descriptor.getTestClass().getName()));
    }

    private static String guestName(ClassDescriptor descriptor) {
        return descriptor
                .findAnnotation(LabTest.class)
                .map(test -> test.value().driver().name())
                .orElse("");
    }
}
