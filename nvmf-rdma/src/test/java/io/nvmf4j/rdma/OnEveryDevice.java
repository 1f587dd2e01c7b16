package io.nvmf4j.rdma;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** Runs a test once with each {@link io.nvmf4j.rdma.sim.DeviceProfile} of a real device as its argument. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest(name = "{0}")
@FieldSource(OnEveryDevice.PROFILES)
@interface OnEveryDevice {
    /** The source for a parameterized class. */
    String PROFILES = "io.nvmf4j.rdma.sim.DeviceProfile#ALL";

    /** The source for tests that need in-capsule data. */
    String WITH_IN_CAPSULE_DATA = "io.nvmf4j.rdma.Rig#DEVICES_WITH_IN_CAPSULE_DATA";
}
