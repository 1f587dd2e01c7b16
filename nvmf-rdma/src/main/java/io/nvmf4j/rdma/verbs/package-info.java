/**
 * The parts of libibverbs and librdmacm that the transport uses, as interfaces that tests can simulate. The
 * {@code Native} classes implement them with the generated bindings. Posting and polling run on a queue's reactor, and
 * calls that may block run on set-up threads. Start with {@link io.nvmf4j.rdma.verbs.Verbs}.
 */
package io.nvmf4j.rdma.verbs;
