package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.RcQueuePair.Sizes;

/**
 * How each of rdma-core's providers sizes the rings that it has the kernel pin. The formulas follow the providers, and
 * share nothing with the product's estimates, which they are there to check.
 */
public enum Rings {
    /** The rings are kernel memory, outside the memlock limit. */
    KERNEL(0),

    MLX5(64) {
        private static final int OVERHEAD_BYTES = 192;
        private static final int BLOCK_BYTES = 64;
        private static final int MAX_BLOCKS = 32768;

        @Override
        QueuePair queuePair(Sizes asked, int pageBytes) throws ErrnoException {
            long inline = asked.inlineBytes() == 0 ? 0 : roundUp(4 + asked.inlineBytes(), 16);
            long sendBytes = roundUp(OVERHEAD_BYTES + Math.max(inline, 16L * asked.sendSges()), BLOCK_BYTES);
            long sendRing = powerOfTwo(asked.sends() * sendBytes);
            requireFits(sendRing / BLOCK_BYTES <= MAX_BLOCKS);
            long receiveBytes = powerOfTwo(16L * Math.max(asked.receiveSges(), 1));
            long receiveRing =
                    asked.receives() == 0 ? 0 : Math.max(powerOfTwo(asked.receives()) * receiveBytes, BLOCK_BYTES);
            return new QueuePair(
                    sendRing + receiveRing,
                    grant(asked, sendRing / sendBytes, receiveRing / receiveBytes, sendBytes - OVERHEAD_BYTES - 4));
        }

        @Override
        long completionQueueBytes(int entries, int pageBytes) {
            return 64 * powerOfTwo(entries + 1);
        }

        // The provider doubles the ring, to have a list of entries that wait.
        @Override
        long sharedReceiveQueueBytes(int entries, int sges) {
            long doubled = 2L * entries + 1;
            return powerOfTwo(doubled > 32767 ? entries + 1 : doubled) * powerOfTwo(16 + 16L * Math.max(sges, 1));
        }
    },

    /** The X722. */
    IRDMA_GEN_1(0) {
        @Override
        QueuePair queuePair(Sizes asked, int pageBytes) throws ErrnoException {
            int sendShift = asked.sendSges() <= 1 && asked.inlineBytes() <= 16 ? 0 : 1;
            return irdma(asked, sendShift, 2, 2048, 16384);
        }

        @Override
        long completionQueueBytes(int entries, int pageBytes) {
            return roundUp(32 * roundUp(Math.max(entries + 1, 4), 2), 4096) + IRDMA_SHADOW_BYTES;
        }
    },

    /** The E810. */
    IRDMA_GEN_2(0) {
        @Override
        QueuePair queuePair(Sizes asked, int pageBytes) throws ErrnoException {
            // A send keeps one piece for immediate data.
            int sendShift = shift(asked.sendSges() + 1, asked.inlineBytes());
            return irdma(asked, sendShift, shift(asked.receiveSges(), 0), 32768, 32768);
        }

        // The shadow area is pinned apart.
        @Override
        long completionQueueBytes(int entries, int pageBytes) {
            return roundUp(64L * (entries + 1), pageBytes) + pageBytes;
        }

        private static int shift(int sges, int inlineBytes) {
            if (sges <= 1 && inlineBytes <= 8) {
                return 0;
            }
            return sges < 4 && inlineBytes <= 39 ? 1 : sges < 8 ? 2 : 3;
        }
    },

    /** With requests of a fixed size, which is the older and larger mode. */
    BNXT_RE(0) {
        @Override
        QueuePair queuePair(Sizes asked, int pageBytes) {
            long sends = powerOfTwo(asked.sends() + 129);
            long receives = asked.receives() == 0 ? 0 : powerOfTwo(asked.receives() + 1);
            // Each send also has 8 bytes of sequence numbers.
            return new QueuePair(roundUp(136 * sends, pageBytes) + 128 * receives, asked);
        }

        @Override
        long completionQueueBytes(int entries, int pageBytes) {
            return 32 * powerOfTwo(2L * entries + 1);
        }

        @Override
        long sharedReceiveQueueBytes(int entries, int sges) {
            return 128 * powerOfTwo(entries + 1);
        }
    },

    ERDMA(16) {
        @Override
        QueuePair queuePair(Sizes asked, int pageBytes) {
            return new QueuePair(
                    roundUp(32 * powerOfTwo(4L * asked.sends()), pageBytes) + 32 * powerOfTwo(asked.receives()), asked);
        }

        @Override
        long completionQueueBytes(int entries, int pageBytes) {
            return 32 * powerOfTwo(Math.max(entries, 64));
        }
    };

    private static final int IRDMA_SHADOW_BYTES = 64;

    /** What a queue pair pins, before it is rounded to pages, and the sizes that its rings have room for. */
    record QueuePair(long bytes, Sizes room) {}

    /** Each queue pair, completion queue and shared receive queue has one such record. The records share pages. */
    final int doorbellBytes;

    Rings(int doorbellBytes) {
        this.doorbellBytes = doorbellBytes;
    }

    QueuePair queuePair(Sizes asked, int pageBytes) throws ErrnoException {
        return new QueuePair(0, asked);
    }

    long completionQueueBytes(int entries, int pageBytes) {
        return 0;
    }

    long sharedReceiveQueueBytes(int entries, int sges) {
        return 0;
    }

    static long roundUp(long value, long unit) {
        return Math.ceilDiv(value, unit) * unit;
    }

    /** Rings are counted in quanta of 32 bytes. The send ring keeps 258 of them back, and the receive ring one. */
    private static QueuePair irdma(Sizes asked, int sendShift, int receiveShift, int maxSend, int maxReceive)
            throws ErrnoException {
        long send = powerOfTwo(((long) asked.sends() << sendShift) + 258);
        long receive = Math.max(powerOfTwo(((long) asked.receives() << receiveShift) + 1), 8 << receiveShift);
        requireFits(send <= maxSend && receive <= maxReceive);
        return new QueuePair(
                roundUp(32 * send, 4096) + roundUp(32 * receive, 4096) + IRDMA_SHADOW_BYTES,
                grant(asked, (send - 258) >> sendShift, (receive - 1) >> receiveShift, asked.inlineBytes()));
    }

    private static Sizes grant(Sizes asked, long sends, long receives, long inlineBytes) {
        return new Sizes((int) sends, (int) receives, asked.sendSges(), asked.receiveSges(), (int) inlineBytes);
    }

    private static void requireFits(boolean fits) throws ErrnoException {
        if (!fits) {
            throw new ErrnoException("rdma_create_qp", Errno.EINVAL);
        }
    }

    private static long powerOfTwo(long least) {
        return least <= 1 ? 1 : Long.highestOneBit(least - 1) << 1;
    }
}
