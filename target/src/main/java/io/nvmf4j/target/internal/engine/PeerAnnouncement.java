package io.nvmf4j.target.internal.engine;

import io.nvmf4j.proto.fabrics.DiscoveryLog.Entry;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * How one target serves a shared namespace, for the others to read. As text it is the NQN, a line of numbers, and a line for
 * each listener. Lines of any other form are ignored, so that a later release may add some.
 */
record PeerAnnouncement(
        String nqn, int nsid, int blockSize, int minControllerId, int maxControllerId, List<Entry> paths) {
    private static final Pattern HEAD =
            Pattern.compile("([^\\n]+)\\nnsid (\\d{1,9}) block (\\d{1,9}) cntlid (\\d{1,9})-(\\d{1,9})\\n");
    private static final Pattern PATH = Pattern.compile(
            "^path (\\d{1,2}) ([12]) (\\d{1,5}) ([\\p{XDigit}.:]{2,45}) (\\d{1,5})$", Pattern.MULTILINE);

    /** A wildcard listener is left out, since nobody knows by which address hosts reach it. */
    static PeerAnnouncement of(SubsystemSpec subsystem, TargetNamespace namespace, List<TargetListener> listeners) {
        return new PeerAnnouncement(
                subsystem.nqn(),
                namespace.spec.nsid(),
                1 << namespace.blockShift,
                subsystem.minControllerId(),
                subsystem.maxControllerId(),
                listeners.stream()
                        .filter(listener -> !listener.address().isAnyLocalAddress())
                        .map(listener ->
                                listener.discoveryEntry(listener.address(), Entry.NVM_SUBSYSTEM, subsystem.nqn()))
                        .toList());
    }

    static Optional<PeerAnnouncement> parse(String text) {
        Matcher head = HEAD.matcher(text);
        if (!head.lookingAt()) {
            return Optional.empty();
        }
        List<Entry> paths = new ArrayList<>();
        for (Matcher path = PATH.matcher(text); path.find(); ) {
            paths.add(new Entry(
                    number(path, 1),
                    number(path, 2),
                    Entry.NVM_SUBSYSTEM,
                    number(path, 3) & 0xFFFF,
                    path.group(4),
                    path.group(5),
                    head.group(1)));
        }
        return Optional.of(new PeerAnnouncement(
                head.group(1), number(head, 2), number(head, 3), number(head, 4), number(head, 5), paths));
    }

    private static int number(Matcher matcher, int group) {
        return Integer.parseInt(matcher.group(group));
    }

    /** A sentence for each setting that would keep hosts from using the two targets as paths to one namespace. */
    List<String> disagreementsWith(PeerAnnouncement peer) {
        List<String> found = new ArrayList<>();
        if (minControllerId <= peer.maxControllerId && peer.minControllerId <= maxControllerId) {
            found.add("another target hands out the controller ids " + peer.minControllerId + "-" + peer.maxControllerId
                    + ", and Linux refuses a path whose id it has already: give each target its own range, with"
                    + " --cntlid-range or cntlid_min and cntlid_max");
        }
        if (nsid != peer.nsid || blockSize != peer.blockSize) {
            found.add("another target serves it as namespace " + peer.nsid + " with blocks of " + peer.blockSize
                    + " bytes: give it the same id and block size everywhere, before a host connects to both");
        }
        return found;
    }

    @Override
    public String toString() {
        StringBuilder text = new StringBuilder(nqn + "\nnsid " + nsid + " block " + blockSize + " cntlid "
                + minControllerId + "-" + maxControllerId + "\n");
        for (Entry path : paths) {
            text.append("path " + path.transportCode() + " " + path.addressFamily() + " " + path.portId() + " "
                    + path.address() + " " + path.service() + "\n");
        }
        return text.toString();
    }
}
