package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.proto.nvm.ReservationRequest;

/** The one implementation of {@link ReservationCommand}. */
public record EncodedReservationCommand(ReservationRequest request) implements ReservationCommand {}
