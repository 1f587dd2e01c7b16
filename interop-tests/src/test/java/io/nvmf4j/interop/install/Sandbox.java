package io.nvmf4j.interop.install;

import io.nvmf4j.interop.lab.Checkout;
import io.nvmf4j.interop.lab.Result;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** A directory outside the checkout, in which the test's thread runs Bash scripts as a user would type them. */
record Sandbox(Path directory) {
    /** The script sees the checkout as $CHECKOUT, and this JVM's JDK as $JAVA_HOME. */
    Result run(String script) throws IOException, InterruptedException {
        Path stdout = Files.createTempFile(directory, "script", ".out");
        Path stderr = Files.createTempFile(directory, "script", ".err");
        ProcessBuilder builder = new ProcessBuilder("bash", "-euo", "pipefail", "-c", script)
                .directory(directory.toFile())
                .redirectInput(new File("/dev/null"))
                .redirectOutput(stdout.toFile())
                .redirectError(stderr.toFile());
        Map<String, String> environment = builder.environment();
        environment.put("CHECKOUT", Checkout.root().toString());
        environment.put("JAVA_HOME", System.getProperty("java.home"));
        environment.put("NVMF4J_NO_BUILD", "1");
        Process process = builder.start();
        try {
            int status = process.waitFor();
            return new Result(script, status, Files.readString(stdout), Files.readString(stderr));
        } finally {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.destroyForcibly();
        }
    }

    /** The stripped stdout of a script that must succeed. */
    String output(String script) throws IOException, InterruptedException {
        return run(script).orFail().stdout().strip();
    }
}
