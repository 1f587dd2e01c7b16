package io.nvmf4j.interop.lab;

import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Runs a test class against the guest of one fabric. Its test and lifecycle methods may take a {@link Lab}.
 *
 * <p>To run the same tests on several fabrics, put them in an abstract class, and nest in it one annotated static
 * subclass for each.
 */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@Inherited
@Tag("lab")
@ExtendWith(LabExtension.class)
public @interface LabTest {
    Fabric value();
}
