package io.nvmf4j.interop.host;

import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import java.io.PrintWriter;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.junit.platform.launcher.listeners.TestExecutionSummary;

/**
 * Runs the block device's contract over RDMA, in a process that has a verbs library. It prints how many tests passed.
 */
public final class ContractRunner {
    /** Not named as a test, so that nothing runs it without that library. */
    static final class OverRdma extends ServedDeviceContract {
        @Override
        protected URI listener() {
            return URI.create("nvme+rdma://127.0.0.1:0");
        }
    }

    private ContractRunner() {}

    public static void main(String[] args) {
        SummaryGeneratingListener listener = new SummaryGeneratingListener();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(selectClass(OverRdma.class))
                                .filters(EngineFilter.includeEngines("junit-jupiter"))
                                .build(),
                        listener);
        TestExecutionSummary summary = listener.getSummary();
        summary.printFailuresTo(new PrintWriter(System.out, true, StandardCharsets.UTF_8), 12);
        System.out.println(summary.getTestsSucceededCount() + " of " + summary.getTestsFoundCount() + " passed");
        System.exit(summary.getTotalFailureCount() == 0 ? 0 : 1);
    }
}
