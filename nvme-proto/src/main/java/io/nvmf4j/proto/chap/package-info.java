/**
 * DH-HMAC-CHAP for both ends: keys, messages and arithmetic (Base 2.2 section 8.3.4). The arithmetic is slow, so it
 * never runs on a reactor. Start at {@link Message}, then {@link Transcript}.
 */
package io.nvmf4j.proto.chap;
