package io.nvmf4j.daemon.status;

import io.nvmf4j.target.TargetStatus.ReactorStatus;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * One reactor's load and counters.
 *
 * @param load how it spent the report's interval, as shares that add up to 1
 * @param seconds how it has spent the time since the target started
 */
record ReactorRow(
        String name,
        Optional<String> cpus,
        Optional<Integer> node,
        int queues,
        Activities load,
        Activities seconds,
        Map<String, Long> rdma) {
    record Activities(double working, double spinning, double sleeping) {
        private static Activities of(ReactorStatus status) {
            return new Activities(
                    inSeconds(status.working()), inSeconds(status.spinning()), inSeconds(status.sleeping()));
        }

        private Activities sharesSince(Activities earlier) {
            double worked = working - earlier.working;
            double spun = spinning - earlier.spinning;
            double slept = sleeping - earlier.sleeping;
            double all = worked + spun + slept;
            return new Activities(share(worked, all), share(spun, all), share(slept, all));
        }

        private static double inSeconds(Duration time) {
            return time.toNanos() / 1e9;
        }

        private static double share(double part, double all) {
            return all > 0 ? Math.round(1000 * part / all) / 1000.0 : 0;
        }
    }

    static ReactorRow between(ReactorStatus earlier, ReactorStatus now) {
        Activities seconds = Activities.of(now);
        return new ReactorRow(
                now.name(),
                now.cpus(),
                now.node(),
                now.queues(),
                seconds.sharesSince(Activities.of(earlier)),
                seconds,
                now.rdmaCounters());
    }

    static Map<String, Long> sumRdma(List<ReactorRow> reactors) {
        Map<String, Long> sums = new LinkedHashMap<>();
        reactors.forEach(reactor -> reactor.rdma.forEach((name, count) -> sums.merge(name, count, Long::sum)));
        return sums;
    }
}
