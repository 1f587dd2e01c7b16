package io.nvmf4j.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.cli.io.Console;
import io.nvmf4j.interop.linux.AuthenticatingTarget;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Arrays;

/**
 * Runs each line of its input as an nvmf4j command, on the main thread. Starting a JVM in the emulated guest takes
 * longer than most commands do. After each command it prints a line of "end", the command's number and its exit status.
 */
public final class CommandLoop {
    /** Loads a shared library. libibverbs looks for providers only once, so one that was missing then needs this. */
    public static final String LOAD = "load";

    /** Starts the command that follows it, which then runs until the JVM ends. */
    public static final String BACKGROUND = "background";

    private CommandLoop() {}

    public static void main(String[] args) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        AuthenticatingTarget authenticating = new AuthenticatingTarget();
        int number = 0;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.strip().split(" +");
            int status = switch (words[0]) {
                case AuthenticatingTarget.COMMAND -> authenticating.run(words);
                case LOAD -> {
                    System.load(words[1]);
                    yield 0;
                }
                case BACKGROUND -> {
                    String[] command = Arrays.copyOfRange(words, 1, words.length);
                    Thread.ofPlatform().daemon().start(() -> Main.run(Console.ofProcess(), command));
                    yield 0;
                }
                default -> Main.run(Console.ofProcess(), words);
            };
            number++;
            System.out.println("end " + number + " " + status);
        }
    }
}
