package io.nvmf4j.proto.admin;

import io.nvmf4j.proto.Field;

/** The Identify Controller data structure (CNS 01h, Base 2.2 section 5.1.13). */
public final class IdentifyController {
    public static final Field VID = new Field(0, 2);
    public static final Field SN = new Field(4, 20);
    public static final Field MN = new Field(24, 40);
    public static final Field FR = new Field(64, 8);
    public static final Field RAB = new Field(72, 1);
    public static final Field CMIC = new Field(76, 1);
    public static final Field MDTS = new Field(77, 1);
    public static final Field CNTLID = new Field(78, 2);
    public static final Field VER = new Field(80, 4);
    public static final Field RTD3E = new Field(88, 4);
    public static final Field OAES = new Field(92, 4);
    public static final Field CTRATT = new Field(96, 4);
    public static final Field CNTRLTYPE = new Field(111, 1);
    public static final Field ACL = new Field(258, 1);
    public static final Field AERL = new Field(259, 1);
    public static final Field FRMW = new Field(260, 1);
    public static final Field LPA = new Field(261, 1);
    public static final Field ELPE = new Field(262, 1);
    public static final Field KAS = new Field(320, 2);
    public static final Field ANATT = new Field(342, 1);
    public static final Field ANACAP = new Field(343, 1);
    public static final Field ANAGRPMAX = new Field(344, 4);
    public static final Field NANAGRPID = new Field(348, 4);

    /** Command Quiesce Time: the most milliseconds that the controller needs to end its commands after a loss. */
    public static final Field CQT = new Field(386, 2);

    public static final Field SQES = new Field(512, 1);
    public static final Field CQES = new Field(513, 1);
    public static final Field MAXCMD = new Field(514, 2);
    public static final Field NN = new Field(516, 4);
    public static final Field ONCS = new Field(520, 2);
    public static final Field FUSES = new Field(522, 2);
    public static final Field VWC = new Field(525, 1);
    public static final Field ACWU = new Field(532, 2);
    public static final Field OCFS = new Field(534, 2);
    public static final Field SGLS = new Field(536, 4);
    public static final Field MNAN = new Field(540, 4);
    public static final Field SUBNQN = new Field(768, 256);
    public static final Field IOCCSZ = new Field(1792, 4);
    public static final Field IORCSZ = new Field(1796, 4);
    public static final Field ICDOFF = new Field(1800, 2);
    public static final Field MSDBD = new Field(1803, 1);

    /** Fields of the NVM command set's own controller structure (CNS 06h). Zero means no limit. */
    public static final Field WZSL = new Field(1, 1);

    public static final Field DMRSL = new Field(4, 4);

    public static final int CMIC_MANY_PORTS = 1;
    public static final int CMIC_MANY_CONTROLLERS = 1 << 1;
    public static final int CMIC_ANA = 1 << 3;
    public static final int CTRATT_128_BIT_HOST_ID = 1;
    public static final int CTRATT_TRAFFIC_KEEPS_ALIVE = 1 << 6;
    public static final int CNTRLTYPE_IO = 1;
    public static final int CNTRLTYPE_DISCOVERY = 2;
    public static final int LPA_HEALTH_PER_NAMESPACE = 1;
    public static final int LPA_COMMAND_EFFECTS = 1 << 1;
    public static final int LPA_OFFSETS = 1 << 2;
    public static final int ONCS_COMPARE = 1;
    public static final int ONCS_DATASET_MANAGEMENT = 1 << 2;
    public static final int ONCS_WRITE_ZEROES = 1 << 3;
    public static final int ONCS_RESERVATIONS = 1 << 5;
    public static final int ONCS_COPY = 1 << 8;
    public static final int FUSES_COMPARE_AND_WRITE = 1;
    public static final int OCFS_FORMAT_0 = 1;
    public static final int VWC_PRESENT = 1;
    public static final int VWC_NO_BROADCAST_FLUSH = 2 << 1;
    public static final int SGLS_SUPPORTED = 1;
    public static final int SGLS_KEYED = 1 << 2;
    public static final int SGLS_IN_CAPSULE = 1 << 20;
    public static final int SGLS_TRANSPORT = 1 << 21;

    /** The unit of KAS. */
    public static final int KEEP_ALIVE_UNIT_MILLIS = 100;

    /** The unit of IOCCSZ and IORCSZ. */
    public static final int CAPSULE_UNIT_BYTES = 16;

    private IdentifyController() {}
}
