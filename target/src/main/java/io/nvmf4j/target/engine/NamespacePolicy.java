package io.nvmf4j.target.engine;

/** What hosts may do with a namespace, and how fast. A limit of 0 is none. */
public record NamespacePolicy(boolean reservations, long maxIops, long maxBytesPerSecond) {}
