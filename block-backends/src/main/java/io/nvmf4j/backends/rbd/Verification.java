package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.rbd.ResultVerifier.Question;

/** One client's verifier, with a thread for each question so that writes never wait behind a round trip. Thread-safe. */
record Verification(ResultVerifier verifier, VerifierThread size, VerifierThread cluster) {
    Verification(ResultVerifier verifier) {
        this(verifier, new VerifierThread(verifier, Question.SIZE), new VerifierThread(verifier, Question.CLUSTER));
    }

    void start() {
        size.start();
        cluster.start();
    }

    /** Gives a call that librbd has ended back to its channel, at once if nothing need be asked. */
    void onEnded(RbdRequest flight, long result) {
        flight.result = result;
        Question question =
                result < 0 ? Question.NONE : verifier.questionAfter(flight.operation, result, flight.buffer);
        switch (question) {
            case NONE -> flight.channel.end(flight, result);
            case SIZE -> size.offer(flight);
            case CLUSTER -> cluster.offer(flight);
        }
    }

    void stop() {
        size.stop();
        cluster.stop();
    }
}
