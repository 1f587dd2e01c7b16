package io.nvmf4j.target.internal.sizing;

import java.util.LinkedHashSet;
import java.util.Set;

/**
 * Something that queues use up, such as the heap or a device's queue pairs. Several budgets may share it. The control
 * reactor owns it.
 */
final class Resource {
    /** What one budget takes: an amount for each queue, and a fixed amount for as long as it has any. */
    record Price(Resource resource, long perQueue, long fixed) {
        /** The queues that fit if no other budget has any. */
        int queuesAlone() {
            return count(resource.capacity - Math.max(1, resource.expectedUsers) * fixed);
        }

        /** The queues that fit now, including those that this budget has. */
        int queuesNow(int charged) {
            int absentUsers = Math.max(resource.expectedUsers - resource.users.size(), charged == 0 ? 1 : 0);
            return count(resource.capacity - resource.used - absentUsers * fixed + charged * perQueue);
        }

        /** A price at which one controller fits, for a resource whose size is only an estimate. */
        Price forAtLeastTwo() {
            return queuesAlone() >= 2 ? this : new Price(resource, resource.capacity / 2, 0);
        }

        void charge(QueueBudget user, int queuesBefore, int queuesAfter) {
            resource.used += total(queuesAfter) - total(queuesBefore);
            if (queuesAfter == 0) {
                resource.users.remove(user);
            } else {
                resource.users.add(user);
            }
        }

        private long total(int queues) {
            return queues == 0 ? 0 : fixed + queues * perQueue;
        }

        private int count(long amount) {
            return Math.clamp(amount / Math.max(1, perQueue), 0, Integer.MAX_VALUE);
        }
    }

    /** Such as "a heap of 128 MiB". */
    final String name;

    /** What to log when it has run out. */
    final String remedy;

    /** The budgets that have queues. */
    final Set<QueueBudget> users = new LinkedHashSet<>();

    private final long capacity;
    private final int expectedUsers;
    private long used;

    /** The fixed amount is kept back for so many budgets, so that the first device cannot keep the others out. */
    Resource(String name, long capacity, int expectedUsers, String remedy) {
        this.name = name;
        this.capacity = capacity;
        this.expectedUsers = expectedUsers;
        this.remedy = remedy;
    }

    Resource(String name, long capacity, String remedy) {
        this(name, capacity, 0, remedy);
    }
}
