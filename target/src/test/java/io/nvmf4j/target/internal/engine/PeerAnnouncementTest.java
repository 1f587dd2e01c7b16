package io.nvmf4j.target.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.fabrics.DiscoveryLog.Entry;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class PeerAnnouncementTest {
    private static final String NQN = "nqn.2026-12.org.example:vms";

    @Test
    void readsAndWritesTheFirstFormatAndPassesOverLaterLines() throws IOException {
        String sample = Files.readString(Path.of("../api/stored/1/ceph.entry")).split("\n", 2)[1];
        List<Entry> paths = List.of(
                new Entry(3, Entry.IPV4, Entry.NVM_SUBSYSTEM, 1, "192.0.2.1", "4420", NQN),
                new Entry(1, Entry.IPV6, Entry.NVM_SUBSYSTEM, 2, "2001:db8:0:0:0:0:0:1", "4421", NQN));
        PeerAnnouncement card = new PeerAnnouncement(NQN, 2, 4096, 1, 999, paths);

        assertThat(PeerAnnouncement.parse(sample)).contains(card);
        assertThat(PeerAnnouncement.parse(sample + "load 7\n")).contains(card);
        assertThat(card).hasToString(sample);
    }
}
