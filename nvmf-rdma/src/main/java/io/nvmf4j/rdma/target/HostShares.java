package io.nvmf4j.rdma.target;

import java.net.InetAddress;
import java.util.HashMap;
import java.util.Map;

/**
 * Limits how much of something each host may hold, and all of them together. A host is known by its address, since the
 * transport never learns its NQN. One reactor owns it.
 */
final class HostShares {
    /** What one host holds, through all of its queues. */
    final class Share {
        private final InetAddress host;
        private int queueCount;
        private int held;

        private Share(InetAddress host) {
            this.host = host;
        }

        /** How much more the host may take. */
        int left() {
            return Math.min(hostLimit - held, totalLimit - totalHeld);
        }

        /** Takes this much, or returns it if it is negative. */
        void add(int amount) {
            held += amount;
            totalHeld += amount;
        }

        /** A queue that opened it has ended, and has returned what it held. */
        void close() {
            if (--queueCount == 0) {
                shares.remove(host);
            }
        }
    }

    private final int hostLimit;
    private final int totalLimit;
    private final Map<InetAddress, Share> shares = new HashMap<>();
    private int totalHeld;

    HostShares(int hostLimit, int totalLimit) {
        this.hostLimit = hostLimit;
        this.totalLimit = totalLimit;
    }

    /** Each of a host's queues opens its share once. */
    Share open(InetAddress host) {
        Share share = shares.computeIfAbsent(host, Share::new);
        share.queueCount++;
        return share;
    }

    /** How much more all hosts together may take. */
    int left() {
        return totalLimit - totalHeld;
    }
}
