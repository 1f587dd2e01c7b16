package io.nvmf4j.interop.faults;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * The protocol by which a test controls a program in another JVM. Each line of the program's input is a request, with
 * tabs between its words. The Nth request is answered with "done N ANSWER". The program exits at its first failure or
 * at the end of its input, so it never outlives the test.
 */
final class LineProtocol {
    interface Handler {
        Object run(String verb, List<String> words) throws Exception;
    }

    private LineProtocol() {}

    static String line(Object... words) {
        return Arrays.stream(words).map(String::valueOf).collect(joining("\t"));
    }

    static String answerPrefix(int number) {
        return "done " + number + " ";
    }

    static void serve(Handler handler) {
        ExecutorService worker = Executors.newSingleThreadExecutor();
        int[] count = {0};
        new BufferedReader(new InputStreamReader(System.in, UTF_8))
                .lines()
                .forEach(line -> worker.execute(() -> {
                    try {
                        List<String> words = List.of(line.split("\t"));
                        Object answer = handler.run(words.getFirst(), words.subList(1, words.size()));
                        System.out.println(answerPrefix(++count[0]) + answer);
                    } catch (Exception | AssertionError e) {
                        fail(e);
                    }
                }));
        Runtime.getRuntime().halt(0);
    }

    static void fail(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
