package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.fabrics.TransportType;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A controller's CAP property and Identify Controller data, which the target may fill with anything. Immutable. */
public record IdentifiedController(
        NvmeUri address, int controllerId, long capabilities, MemorySegment page, List<NamespaceInfo> namespaces)
        implements ControllerInfo {
    /** This also applies to a target that reports no limit, since some have one all the same. */
    public static final int MAX_TRANSFER_BYTES = 1 << 20;

    public IdentifiedController withNamespaces(List<IdentifiedNamespace> found) {
        return new IdentifiedController(address, controllerId, capabilities, page, List.copyOf(found));
    }

    public boolean isDiscovery() {
        return Nqn.DISCOVERY.equals(address.nqn())
                || IdentifyController.CNTRLTYPE.get(page) == IdentifyController.CNTRLTYPE_DISCOVERY;
    }

    /** The most data that this host puts in one command. */
    public int usableTransferBytes() {
        long stated = maxTransferBytes();
        return (int) (stated == 0 ? MAX_TRANSFER_BYTES : Math.min(stated, MAX_TRANSFER_BYTES));
    }

    /** Converts a limit such as MDTS, a power of two in units of the smallest page, to bytes. 0 means no limit. */
    long limitBytes(int exponent) {
        return exponent == 0 ? 0 : (long) Property.minPageBytes(capabilities) << Math.min(exponent, 32);
    }

    @Override
    public URI uri() {
        return new NvmeUri(address.endpoint(), address.nqn(), 0).toUri();
    }

    @Override
    public String subsystemNqn() {
        return IdentifyController.SUBNQN.getText(page);
    }

    @Override
    public int vendorId() {
        return IdentifyController.VID.getInt(page);
    }

    @Override
    public String serial() {
        return IdentifyController.SN.getText(page);
    }

    @Override
    public String model() {
        return IdentifyController.MN.getText(page);
    }

    @Override
    public String firmware() {
        return IdentifyController.FR.getText(page);
    }

    @Override
    public String version() {
        return Property.describeVersion(IdentifyController.VER.getInt(page));
    }

    @Override
    public long maxTransferBytes() {
        return limitBytes(IdentifyController.MDTS.getInt(page));
    }

    @Override
    public Duration keepAliveGranularity() {
        return Duration.ofMillis(IdentifyController.KAS.get(page) * IdentifyController.KEEP_ALIVE_UNIT_MILLIS);
    }

    @Override
    public boolean volatileWriteCache() {
        return IdentifyController.VWC.has(page, IdentifyController.VWC_PRESENT);
    }

    @Override
    public boolean supportsDiscard() {
        return IdentifyController.ONCS.has(page, IdentifyController.ONCS_DATASET_MANAGEMENT);
    }

    @Override
    public boolean supportsWriteZeroes() {
        return IdentifyController.ONCS.has(page, IdentifyController.ONCS_WRITE_ZEROES);
    }

    @Override
    public boolean reportsAna() {
        return IdentifyController.CMIC.has(page, IdentifyController.CMIC_ANA);
    }

    @Override
    public int maxQueueEntries() {
        int entries = Property.maxQueueEntries(capabilities);
        int commands = IdentifyController.MAXCMD.getInt(page);
        return commands == 0 ? entries : Math.min(entries, commands);
    }

    @Override
    public int inCapsuleBytes() {
        boolean offered = address.endpoint().transport() == TransportType.TCP
                || IdentifyController.SGLS.has(page, IdentifyController.SGLS_IN_CAPSULE);
        long capsuleBytes = IdentifyController.IOCCSZ.get(page) * IdentifyController.CAPSULE_UNIT_BYTES;
        return offered && IdentifyController.ICDOFF.get(page) == 0
                ? Math.clamp(capsuleBytes - Command.BYTES, 0, Integer.MAX_VALUE)
                : 0;
    }

    @Override
    public Map<String, Long> fields() {
        Map<String, Long> fields = new LinkedHashMap<>();
        fields.put("vid", IdentifyController.VID.get(page));
        fields.put("rab", IdentifyController.RAB.get(page));
        fields.put("cmic", IdentifyController.CMIC.get(page));
        fields.put("mdts", IdentifyController.MDTS.get(page));
        fields.put("cntlid", IdentifyController.CNTLID.get(page));
        fields.put("ver", IdentifyController.VER.get(page));
        fields.put("oaes", IdentifyController.OAES.get(page));
        fields.put("ctratt", IdentifyController.CTRATT.get(page));
        fields.put("cntrltype", IdentifyController.CNTRLTYPE.get(page));
        fields.put("acl", IdentifyController.ACL.get(page));
        fields.put("aerl", IdentifyController.AERL.get(page));
        fields.put("frmw", IdentifyController.FRMW.get(page));
        fields.put("lpa", IdentifyController.LPA.get(page));
        fields.put("elpe", IdentifyController.ELPE.get(page));
        fields.put("kas", IdentifyController.KAS.get(page));
        fields.put("anatt", IdentifyController.ANATT.get(page));
        fields.put("anacap", IdentifyController.ANACAP.get(page));
        fields.put("anagrpmax", IdentifyController.ANAGRPMAX.get(page));
        fields.put("nanagrpid", IdentifyController.NANAGRPID.get(page));
        fields.put("sqes", IdentifyController.SQES.get(page));
        fields.put("cqes", IdentifyController.CQES.get(page));
        fields.put("maxcmd", IdentifyController.MAXCMD.get(page));
        fields.put("nn", IdentifyController.NN.get(page));
        fields.put("oncs", IdentifyController.ONCS.get(page));
        fields.put("fuses", IdentifyController.FUSES.get(page));
        fields.put("vwc", IdentifyController.VWC.get(page));
        fields.put("sgls", IdentifyController.SGLS.get(page));
        fields.put("mnan", IdentifyController.MNAN.get(page));
        fields.put("ioccsz", IdentifyController.IOCCSZ.get(page));
        fields.put("iorcsz", IdentifyController.IORCSZ.get(page));
        fields.put("icdoff", IdentifyController.ICDOFF.get(page));
        fields.put("msdbd", IdentifyController.MSDBD.get(page));
        return Collections.unmodifiableMap(fields);
    }

    @Override
    public String toString() {
        return "controller " + controllerId + " of " + uri() + " (" + Text.printable(model()) + ")";
    }
}
