package io.nvmf4j.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.cli.io.Console;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/**
 * The benchmark's host, patched into the command's module. It runs each line of its input as an nvmf4j command, and then
 * prints "end", the line's number and the status.
 */
public final class PerfLoop {
    private PerfLoop() {}

    public static void main(String[] args) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        int number = 0;
        for (String line; (line = input.readLine()) != null; ) {
            int status = Main.run(Console.ofProcess(), line.strip().split(" +", -1));
            System.out.println("end " + ++number + " " + status);
        }
    }
}
