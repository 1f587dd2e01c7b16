package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.chap.Messages;
import java.util.concurrent.CompletableFuture;

/** Carries authentication on the admin queue. The control reactor owns it. */
record AdminChannel(HostAdminQueue admin) implements HostAuthenticator.Channel {
    @Override
    public CompletableFuture<Void> send(byte[] message) {
        return admin.write(
                message, command -> Fabrics.authentication(command, Fabrics.AUTHENTICATION_SEND, message.length));
    }

    @Override
    public CompletableFuture<byte[]> receive() {
        return admin.read(
                        Messages.BUFFER_BYTES,
                        command ->
                                Fabrics.authentication(command, Fabrics.AUTHENTICATION_RECEIVE, Messages.BUFFER_BYTES))
                .thenApply(page -> page.toArray(Wire.U8));
    }
}
