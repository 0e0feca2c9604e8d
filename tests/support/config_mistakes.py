"""Configurations with and without a mistake, for lint and for real daemons to judge alike."""

#: Slots for a machine with these totals, and whether the startd can make them all.
MACHINE = "NUM_CPUS = 8\nMEMORY = 16384\n"
TWO_TYPES = "NUM_SLOTS_TYPE_1 = {}\nSLOT_TYPE_1 = {}\nNUM_SLOTS_TYPE_2 = 1\nSLOT_TYPE_2 = {}\n"
SLOTS = [
    (TWO_TYPES.format(1, "60%", "60%"), False),
    (TWO_TYPES.format(3, "1/4", "25%"), True),
    (TWO_TYPES.format(3, "cpus=2", "c=3"), False),
    (TWO_TYPES.format(3, "cpus=2", "c=2"), True),
    (TWO_TYPES.format(2, "cpus=1, ram=6GB", "cpus=1, mem=30%"), False),
    (TWO_TYPES.format(2, "cpus=1, ram=6GB", "cpus=1, mem=25%"), True),
    (TWO_TYPES.format(2, "cpus=1, ram=6GB", "mem=25%") + "RESERVED_MEMORY = 100", False),
    (TWO_TYPES.format(1, "cpus=1, disk=70%", "cpus=1, disk=1/2"), False),
    (TWO_TYPES.format(1, "cpus=100%", "auto"), False),
    (TWO_TYPES.format(1, "100%", "100%") + "SLOT_TYPE_2_BACKFILL = true", True),
    (TWO_TYPES.format(1, "cpus=1", "cpus=1, memroy=100"), False),
    ("use FEATURE : PartitionableSlot\nuse FEATURE : StaticSlots(2, 1, cpus=1)", False),
    ("use FEATURE : PartitionableSlot(1, 75%)\nuse FEATURE : StaticSlots(2, 2)", True),
    ("NUM_SLOTS = 9", False),
]

#: Settings, and whether a stranger with no credentials then has WRITE rights.
ACCESS = [
    *((f"ALLOW_WRITE = {each}", True) for each in ("*", "*@*", "*/*", "*@*/*", "a@b, */0.0.0.0/0")),
    ("ALLOW_WRITE = unauthenticated@unmapped", True),
    ("ALLOW_WRITE = *@example.org, *.example.org, 192.0.2.*", False),
    ("All = *\nALLOW_WRITE_MASTER = $(All)", True),
    ("MASTER.ALLOW_WRITE = *", True),
    ("ALLOW_DEFAULT = *", True),
    ("ALLOW_WRITE = *\nDENY_WRITE = *", False),
    ("ALLOW_WRITE = *\nDENY_WRITE = unauthenticated@*", False),
    ("ALLOW_WRITE = *\nSEC_DEFAULT_AUTHENTICATION = REQUIRED", False),
    ("ALLOW_WRITE = *\nSEC_DEFAULT_ENCRYPTION = REQUIRED", True),
    ("use SECURITY : recommended", False),
    ("use ROLE : get_htcondor_execute\nALLOW_WRITE = *", False),
    ("use SECURITY : recommended\nSEC_WRITE_AUTHENTICATION = OPTIONAL", True),
    ("use SECURITY : recommended\nMASTER.SEC_DEFAULT_AUTHENTICATION = OPTIONAL", True),
    ("use SECURITY : strong\nALLOW_WRITE = *\nSEC_WRITE_AUTHENTICATION_METHODS = ANONYMOUS", True),
    ("ALLOW_WRITE = alice@*\nSEC_DEFAULT_AUTHENTICATION_METHODS = FS, CLAIMTOBE", True),
]  # fmt: skip

#: Settings, and whether the master goes on running with them.
MASTER = [
    ("DAEMON_LIST = MASTER SHEDD", False),
    ("DAEMON_LIST = MASTER MONITOR", False),
    ("DAEMON_LIST = master, Monitor\nMONITOR = /bin/true", True),
    ("MASTER_UPDATE_INTERVAL = often", False),
    ("MASTER_UPDATE_INTERVAL = 5m", False),
    ("MASTER_UPDATE_INTERVAL = max({5 * $(MINUTE), 10})", True),
    ("USE_SHARED_PORT = enabled", False),
    ("START_DAEMONS = yes", False),
    ("START_DAEMONS = Ture", True),
    ("ENABLE_IPV6 = no", False),
    ("ENABLE_IPV4 = auto", True),
    ("MAX_MASTER_LOG = large", False),
    ("MAX_MASTER_LOG = 1.5 Gb", False),
    ("MAX_MASTER_LOG = 2 days", True),
    ("MAX_NUM_MASTER_LOG = 2 files", False),
]
