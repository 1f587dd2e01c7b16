package io.nvmf4j.target.engine;

/**
 * The room for queues on one transport. A granted queue is promised from then on, whether or not it is connected, so
 * every granted queue can connect. The control reactor owns it.
 */
final class QueueBudget {
    /** A host may connect a queue again before its old connection has been torn down. */
    private static final int OVERLAP = 4;

    final int capacity;
    final int maxEntries;
    private int promised;
    private int openIoQueues;
    private int adminQueues;

    QueueBudget(int capacity, int maxEntries) {
        this.capacity = capacity;
        this.maxEntries = maxEntries;
    }

    /** Takes room for an admin queue, and for the one I/O queue that every controller is sure of. */
    boolean tryOpenAdminQueue() {
        if (promised + 2 > capacity) {
            return false;
        }
        promised += 2;
        adminQueues++;
        return true;
    }

    void closeAdminQueue() {
        promised -= 2;
        adminQueues--;
    }

    /** Promises further I/O queues: at most a quarter of what is left, so that later hosts get some too. */
    int grant(int wanted) {
        int granted = Math.clamp((capacity - promised) / 4, 0, wanted);
        promised += granted;
        return granted;
    }

    void revoke(int granted) {
        promised -= granted;
    }

    /** Whose I/O queue a connection is shows only with its Connect, so this checks the total. */
    boolean tryOpenIoQueue() {
        if (adminQueues + openIoQueues >= capacity + OVERLAP) {
            return false;
        }
        openIoQueues++;
        return true;
    }

    void closeIoQueue() {
        openIoQueues--;
    }
}
