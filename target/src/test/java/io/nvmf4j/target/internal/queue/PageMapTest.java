package io.nvmf4j.target.internal.queue;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class PageMapTest {
    private record Taken(int first, int pages) {}

    @Property(seed = "1", tries = 200)
    void givesTheLowestRunThatFits(@ForAll @IntRange(min = 1, max = 300) int pageCount, @ForAll long seed) {
        Random random = new Random(seed);
        PageMap map = new PageMap(pageCount);
        BitSet model = new BitSet();
        List<Taken> held = new ArrayList<>();
        for (int step = 0; step < 100; step++) {
            if (!held.isEmpty() && random.nextInt(3) == 0) {
                Taken taken = held.remove(random.nextInt(held.size()));
                map.release(taken.first, taken.pages);
                model.clear(taken.first, taken.first + taken.pages);
            } else {
                int pages = 1 + random.nextInt(1 << random.nextInt(8));
                int expected = IntStream.rangeClosed(0, pageCount - pages)
                        .filter(first -> model.get(first, first + pages).isEmpty())
                        .findFirst()
                        .orElse(PageMap.NO_ROOM);
                assertThat(map.take(pages)).isEqualTo(expected);
                if (expected != PageMap.NO_ROOM) {
                    model.set(expected, expected + pages);
                    held.add(new Taken(expected, pages));
                }
            }
            assertThat(map.takenCount()).isEqualTo(model.cardinality());
        }
    }
}
