/**
 * One controller on a target: connecting, authentication, admin commands, events, and the record of its unflushed
 * writes. It runs on the control reactor. Start at {@code HostController}, then {@code Association}.
 */
package io.nvmf4j.initiator.internal.controller;
