package io.nvmf4j.daemon.config;

import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.Queue;
import java.util.TreeSet;

/**
 * Work on files, shared among directories so that a mount that hangs cannot take every thread. From the root down, the next
 * item comes from the branch that has the fewest under way. Its owner guards it with a lock.
 */
final class DirectoryQueue<T> {
    /** Deeper directories count as their ancestor at this depth, which bounds the heap that one path takes. */
    private static final int DEPTH = 8;

    /** An item that is under way until it is given to {@link #finish}. */
    record Taken<T>(T item, List<Branch<T>> branches) {}

    /** A directory has children, and a lane has items. */
    static final class Branch<T> {
        final int order;
        final Map<String, Branch<T>> children = new HashMap<>();
        final Queue<T> items = new ArrayDeque<>(0);

        /** The children that have items, or have them further down. */
        final NavigableSet<Branch<T>> waiting = new TreeSet<>(
                Comparator.<Branch<T>>comparingInt(child -> child.underWay).thenComparingInt(child -> child.order));

        int underWay;

        Branch(int order) {
            this.order = order;
        }

        Branch<T> child(String name) {
            Branch<T> child = children.computeIfAbsent(name, _ -> new Branch<>(children.size()));
            waiting.add(child);
            return child;
        }
    }

    private final Branch<T> root = new Branch<>(0);

    /** Items in different lanes of a directory hold each other up as little as those in different directories. */
    void add(Path file, String lane, T item) {
        Branch<T> branch = root;
        for (int i = 0; i < Math.min(DEPTH, file.getNameCount() - 1); i++) {
            branch = branch.child(file.getName(i).toString());
        }
        // No directory has a slash in its name.
        branch.child("/" + lane).items.add(item);
    }

    Optional<Taken<T>> take() {
        if (root.waiting.isEmpty()) {
            return Optional.empty();
        }
        List<Branch<T>> branches = new ArrayList<>(List.of(root));
        while (branches.getLast().items.isEmpty()) {
            branches.add(branches.getLast().waiting.first());
        }
        T item = branches.getLast().items.remove();
        count(branches, 1);
        return Optional.of(new Taken<>(item, branches));
    }

    void finish(Taken<T> taken) {
        count(taken.branches(), -1);
    }

    private void count(List<Branch<T>> branches, int change) {
        for (int i = branches.size() - 1; i > 0; i--) {
            Branch<T> branch = branches.get(i);
            NavigableSet<Branch<T>> siblings = branches.get(i - 1).waiting;
            siblings.remove(branch);
            branch.underWay += change;
            if (!branch.items.isEmpty() || !branch.waiting.isEmpty()) {
                siblings.add(branch);
            }
        }
    }
}
