package io.nvmf4j.target.internal.sizing;

import java.net.InetAddress;
import java.util.HashMap;
import java.util.Map;

/** The queues that each address and each host NQN has. The control reactor owns it. */
final class PeerUse {
    record Queues(int promised, int open) {
        static final Queues NONE = new Queues(0, 0);

        Queues plus(Queues other) {
            return new Queues(promised + other.promised, open + other.open);
        }
    }

    private final Map<InetAddress, Queues> addresses = new HashMap<>();
    private final Map<String, Integer> hosts = new HashMap<>();

    Queues of(InetAddress peer) {
        return addresses.getOrDefault(peer, Queues.NONE);
    }

    int promisedTo(String hostNqn) {
        return hosts.getOrDefault(hostNqn, 0);
    }

    void change(InetAddress peer, Queues step) {
        addresses.merge(peer, step, Queues::plus);
        addresses.remove(peer, Queues.NONE);
    }

    void change(String hostNqn, int promised) {
        hosts.merge(hostNqn, promised, Integer::sum);
        hosts.remove(hostNqn, 0);
    }
}
