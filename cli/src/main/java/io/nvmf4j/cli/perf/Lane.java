package io.nvmf4j.cli.perf;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import java.util.List;

/** One queue's worth of jobs, and the buffer that they divide. The device owns the buffer. */
record Lane(BlockDevice device, IoBuffer buffer, List<Job> jobs) {}
