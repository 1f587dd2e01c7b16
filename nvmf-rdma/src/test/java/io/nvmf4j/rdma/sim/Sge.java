package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** A copy of an {@code ibv_sge}, and the DMA through lists of them. */
record Sge(long address, int lengthBytes, int key) {
    static List<Sge> readList(long list, int count, int most) {
        SimFabric.require(count >= 0 && count <= most, "a request has too many pieces");
        Sge[] sges = new Sge[count];
        for (int i = 0; i < count; i++) {
            long at = list + i * WorkRequests.SGE_BYTES;
            sges[i] = new Sge(
                    WorkRequests.getLong(at + WorkRequests.SGE_ADDRESS),
                    WorkRequests.getInt(at + WorkRequests.SGE_LENGTH),
                    WorkRequests.getInt(at + WorkRequests.SGE_KEY));
            SimFabric.require(sges[i].lengthBytes > 0, "an empty piece, which some devices take for 2 GiB");
        }
        return List.of(sges);
    }

    static int length(List<Sge> sges) {
        int sum = 0;
        for (Sge sge : sges) {
            sum += sge.lengthBytes;
        }
        return sum;
    }

    static byte[] gather(List<Sge> sges) {
        byte[] bytes = new byte[length(sges)];
        int done = 0;
        for (Sge sge : sges) {
            MemorySegment.copy(Libc.MEMORY, Wire.U8, sge.address, bytes, done, sge.lengthBytes);
            done += sge.lengthBytes;
        }
        return bytes;
    }

    static void scatter(byte[] bytes, List<Sge> sges) {
        int done = 0;
        for (Sge sge : sges) {
            int part = Math.min(sge.lengthBytes, bytes.length - done);
            MemorySegment.copy(bytes, done, Libc.MEMORY, Wire.U8, sge.address, part);
            done += part;
        }
    }
}
