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
 * A queue of work on files that is fair among directories, so that one hung mount cannot occupy every thread. At each
 * level from the root down, the next item comes from the branch with the fewest items in progress. Not thread-safe.
 */
final class DirectoryQueue<T> {
    /** Deeper directories count as their ancestor at this depth, which bounds the heap that one path takes. */
    private static final int DEPTH = 8;

    /** An item that is in progress until it is passed to {@link #finish}. */
    record Taken<T>(T item, List<Branch<T>> branches) {}

    /** A directory, which has children, or a group within a directory, which has items. */
    static final class Branch<T> {
        final int order;
        final Map<String, Branch<T>> children = new HashMap<>();
        final Queue<T> items = new ArrayDeque<>(0);

        /** The children that have items, or have them further down. */
        final NavigableSet<Branch<T>> waiting = new TreeSet<>(
                Comparator.<Branch<T>>comparingInt(child -> child.inProgress).thenComparingInt(child -> child.order));

        int inProgress;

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

    /** Each group within a directory is scheduled like a subdirectory. */
    void add(Path file, String group, T item) {
        Branch<T> branch = root;
        for (int i = 0; i < Math.min(DEPTH, file.getNameCount() - 1); i++) {
            branch = branch.child(file.getName(i).toString());
        }
        // The slash keeps a group's name apart from those of the subdirectories.
        branch.child("/" + group).items.add(item);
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
            branch.inProgress += change;
            if (!branch.items.isEmpty() || !branch.waiting.isEmpty()) {
                siblings.add(branch);
            }
        }
    }
}
