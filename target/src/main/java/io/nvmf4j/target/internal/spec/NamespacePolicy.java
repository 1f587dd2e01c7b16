package io.nvmf4j.target.internal.spec;

/** Whether a namespace offers reservations, and its rate limits. A limit of 0 means unlimited. */
public record NamespacePolicy(boolean reservations, long maxIops, long maxBytesPerSecond) {}
