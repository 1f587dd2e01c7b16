package io.nvmf4j.rdma.queue;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimFabric;
import io.nvmf4j.rdma.sim.SimMachine;
import io.nvmf4j.rdma.sim.SimPlatform;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class AsyncEventDispatcherTest {
    private final SimFabric fabric = new SimFabric(1);
    private final SimMachine machine = fabric.addMachine();
    private final SimDevice device = machine.addDevice("mlx5_0", DeviceProfile.MLX5);
    private final SimPlatform platform = new SimPlatform(fabric, null, new LockedMemory(1 << 20), 1);
    private final TransportContext context = new TransportContext(
            machine, platform, platform.startControlReactor("control"), RdmaSettings.DEFAULTS, new OpenDevices());
    private final List<String> logged = new ArrayList<>();
    private final List<DeviceEvent> heard = new ArrayList<>();
    private final AsyncEventDispatcher events = new AsyncEventDispatcher(device, new QuietLog(this::log, () -> 0));

    private void log(Level level, String line) {
        if (level != Level.DEBUG) {
            logged.add(line);
        }
    }

    @Test
    void aStormOfEventsIsDeliveredInOrderAndLoggedInAFewLines() {
        events.subscribe(context, null, (event, _) -> heard.add(event));
        List<DeviceEvent> storm = new ArrayList<>();
        for (int i = 0; i < 1000; i++) {
            storm.add(new DeviceEvent(DeviceEvent.Type.PORT_ERR, null, 1));
            storm.add(new DeviceEvent(DeviceEvent.Type.GID_CHANGE, null, 1));
            storm.add(new DeviceEvent(DeviceEvent.Type.PORT_ACTIVE, null, 1));
        }

        storm.forEach(device::report);
        platform.settle();

        assertThat(heard).isEqualTo(storm);
        assertThat(logged).hasSizeLessThan(50).startsWith("mlx5_0 reported that port 1 is down (IBV_EVENT_PORT_ERR)");
    }

    @Test
    void theDeviceIsNotReadOnceItsLastUserHasLeft() throws IOException {
        DeviceEvent event = new DeviceEvent(DeviceEvent.Type.PORT_ERR, null, 1);
        for (int steps = 0; steps < 6; steps++) {
            Step unsubscribe = events.subscribe(context, null, (seen, _) -> heard.add(seen));
            platform.settle();
            device.report(event);
            for (int i = 0; i < steps; i++) {
                platform.step();
            }
            unsubscribe.run();
            DeviceEvent later = new DeviceEvent(DeviceEvent.Type.SM_CHANGE, null, 1);
            device.report(later);
            platform.settle();

            DeviceEvent unread = device.nextAsyncEvent();
            assertThat(event.equals(unread) ? device.nextAsyncEvent() : unread).isEqualTo(later);
        }
    }
}
