package io.nvmf4j.cli.perf;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import java.util.List;

/** The tasks of one queue, and the buffer in which each has a range. The device owns the buffer. */
record QueueTasks(BlockDevice device, IoBuffer buffer, List<PerfTask> tasks) {}
