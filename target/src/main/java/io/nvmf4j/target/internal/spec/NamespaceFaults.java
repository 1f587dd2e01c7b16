package io.nvmf4j.target.internal.spec;

import io.nvmf4j.core.concurrent.Step;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * The namespaces that keep a subsystem from being put, each with its reason. The put fails with the first reason, which
 * carries this object as a suppressed exception. The daemon reads it to serve the other namespaces. Thread-safe.
 */
public final class NamespaceFaults extends Exception {
    private static final long serialVersionUID = 1;

    private final transient SortedMap<Integer, Throwable> byNsid = new ConcurrentSkipListMap<>();

    public NamespaceFaults() {
        super(null, null, false, false);
    }

    /** The reasons that this failure or one of its causes carries, by nsid. It is empty if no namespace was at fault. */
    public static Map<Integer, Throwable> carriedBy(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            for (Throwable suppressed : List.of(cause.getSuppressed()).reversed()) {
                if (suppressed instanceof NamespaceFaults faults) {
                    return faults.byNsid;
                }
            }
        }
        return Map.of();
    }

    public void add(int nsid, Throwable reason) {
        byNsid.putIfAbsent(nsid, reason);
    }

    /** Adds a mistake in the configuration of a namespace. */
    public void refuse(int nsid, String problem) {
        add(nsid, new IllegalArgumentException(problem));
    }

    /** Runs one namespace's part of a step, and notes a failure instead of throwing it. */
    public void attempt(int nsid, Step step) {
        try {
            step.run();
        } catch (IOException | RuntimeException e) {
            add(nsid, e);
        }
    }

    /** Throws the first reason, if there is one. A checked one is wrapped as a future would wrap it. */
    public void throwIfAny() {
        if (!byNsid.isEmpty()) {
            Throwable first = byNsid.firstEntry().getValue();
            first.addSuppressed(this);
            throw first instanceof RuntimeException unchecked ? unchecked : new CompletionException(first);
        }
    }

    @Override
    public String getMessage() {
        return "the namespaces at fault are " + byNsid.keySet();
    }
}
