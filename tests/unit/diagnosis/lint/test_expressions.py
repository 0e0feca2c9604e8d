import random

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.diagnosis.lint.ads import lint_job, lint_slot
from tests.support import expression_generators

JOB = {"Owner": "ann", "RequestMemory": 2048, "Least": "7.5", "Wanted": "true", "Site": "west"}


def findings(text, attribute="Requirements"):
    ad = ClassAd({**JOB, attribute: Expr(text)})
    found = lint_slot(ad.without(*JOB), {}) if attribute == "START" else lint_job(ad, {})
    return [mistake.finding for mistake in found]


# The attribute, its text, the rule, and the text after the fix if that is an edit.
MISTAKES = [
    ("Requirements", 'OpSys = "LINUX"', "syntax", None),
    ("Requirements", 'regex("a", Machine)', "unknown-function", 'regexp("a", Machine)'),
    ("Requirements", "isDefined(Rack)", "unknown-function", "!isUndefined(Rack)"),
    ("Requirements", "ifThenElse(HasDocker, true)", "argument-count", None),
    ("Requirements", 'regexp("*.org", Machine)', "bad-pattern", None),
    ("Requirements", 'regexp(Machine, "^gpu")', "argument-order", 'regexp("^gpu", Machine)'),
    ("Requirements", 'stringListMember("a,b", Rack)', "argument-order", 'stringListMember(Rack, "a,b")'),
    ("Requirements", "R == 1 || R == 2 || R == 3 && Up", "precedence", "(R == 1 || R == 2 || R == 3) && Up"),
    ("Requirements", "Up && (R == 1) || (R == 2)", "precedence", "Up && ((R == 1) || (R == 2))"),
    ("Requirements", "Up && R == 1 || R == 2 && Big", "precedence", "Up && (R == 1 || R == 2) && Big"),
    ("Requirements", 'A || B && Machine != "n"', "precedence", '(A || B) && Machine != "n"'),
    ("Requirements", 'Machine != "n" && A || B', "precedence", 'Machine != "n" && (A || B)'),
    ("Requirements", "Up && isUndefined(X) ? true : X > 2", "precedence", "Up && (isUndefined(X) ? true : X > 2)"),
    ("Requirements", '!Rack == "a"', "precedence", '!(Rack == "a")'),
    ("Requirements", "2 < Cpus < 8", "chained-comparison", "2 < Cpus && Cpus < 8"),
    ("Requirements", "Cpus > 1 & Disk > 1", "bitwise-operator", "Cpus > 1 && Disk > 1"),
    ("Requirements", 'Rack == "a" || "b"', "bare-alternative", 'Rack == "a" || Rack == "b"'),
    ("Requirements", 'Rack != "a" || Rack != "b"', "always-true", 'Rack != "a" && Rack != "b"'),
    ("Requirements", "Cpus > 2 || Cpus < 8", "always-true", None),
    ("Requirements", "Memory > Big ? 4096 : 1024", "always-true", None),
    ("Requirements", "Up && R == 1 && R == 2", "never-true", None),
    ("Requirements", "TARGET.Owner == MY.Owner", "wrong-scope", None),
    ("Requirements", "(Cpus > 8 && Up) && 4 > TARGET.Cpus", "never-true", None),
    ("Requirements", 'OpSys =?= "Linux"', "never-true", 'OpSys == "Linux"'),
    ("START", "ClockMin >= 18*60 && ClockMin < 7*60", "never-true", "ClockMin >= 18*60 || ClockMin < 7*60"),
    ("START", "ClockDay == 6 || ClockDay == 7", "never-true", None),
    ("START", 'State == "Busy"', "never-true", None),
    ("Requirements", "Rack != UNDEFINED", "compares-undefined", "Rack =!= UNDEFINED"),
    ("Requirements", 'Memory > "1024"', "quoted-value", "Memory > 1024"),
    ("Requirements", 'HasDocker =?= "true"', "quoted-value", "HasDocker =?= true"),
    ("Requirements", 'Level >= "10"', "quoted-value", "Level >= 10"),
    ("Requirements", '"Memory > 1"', "quoted-value", "Memory > 1"),
    ("Requirements", "CUDACapability >= Least", "quoted-value", "7.5"),
    ("Requirements", "Wanted && Up", "quoted-value", "true"),
    ("RequestCpus", '"4"', "quoted-value", "4"),
    ("Requirements", "OpSys == LINUX", "unquoted-string", 'OpSys == "LINUX"'),
    ("Requirements", "Machine != n1.example.org", "unquoted-string", 'Machine != "n1.example.org"'),
    ("Requirements", "OpSysAndVer == 9", "unquoted-string", 'OpSysAndVer == "9"'),
    ("START", "TARGET.Owner == alice", "unquoted-string", 'TARGET.Owner == "alice"'),
    ("PeriodicRemove", "no", "unquoted-string", "false"),
    ("Requirements", "Memroy > 1 && Memroy < 9", "misspelt-attribute", "Memory > 1 && Memory < 9"),
    ("START", "TARGET.Request_Cpus > 1", "misspelt-attribute", "TARGET.RequestCpus > 1"),
    ("PeriodicRelease", "PeriodicHoldReasonSubcode == 1", "misspelt-attribute", "HoldReasonSubCode == 1"),
    ("Requirements", "MY.Memory > 1", "wrong-scope", "TARGET.Memory > 1"),
    ("Requirements", "Memory > TARGET.RequestMemory", "wrong-scope", "Memory > MY.RequestMemory"),
    ("Requirements", "Site == MY.Site", "wrong-scope", "TARGET.Site == MY.Site"),
    ("START", 'MY.Owner == "ann"', "wrong-scope", 'TARGET.Owner == "ann"'),
    ("PeriodicHold", "MemoryUsage > Memory", "wrong-scope", "MemoryUsage > RequestMemory"),
    ("PeriodicHold", "TARGET.NumJobStarts > 3", "wrong-scope", "NumJobStarts > 3"),
    ("Requirements", "Requirements && Up", "circular", None),
    ("PeriodicHold", "ResidentSetSize > 2 * RequestMemory", "units", "ResidentSetSize > 2 * RequestMemory * 1024"),
    ("PeriodicHold", "MemoryUsage > RequestMemory * 1024", "units", "MemoryUsage * 1024 > RequestMemory * 1024"),
    ("PeriodicHold", "MemoryUsage > 2 * 1024 * 1024 * 1024", "units", "MemoryUsage > 2048"),
    ("PeriodicRemove", "QDate > 86400", "units", "time() - QDate > 86400"),
    ("RequestMemory", "4294967296", "units", "4096"),
    ("RequestMemory", "ImageSize * 2", "units", "ImageSize * 2 / 1024"),
    ("Requirements", "GPUs ?: 0 > 0", "version-difference", None),
    ("Rank", "Speed ?: -Memory", "version-difference", "Speed ?: (-Memory)"),
]  # fmt: skip


@pytest.mark.parametrize(("attribute", "text", "rule", "fixed"), MISTAKES)
def test_a_mistake_gets_one_finding_and_its_fix_cures_it(attribute, text, rule, fixed):
    (finding,) = findings(text, attribute)
    assert finding.rule == rule
    assert finding.headline.endswith(".")
    assert finding.fix.summary
    assert [expr.text for _, expr in finding.fix.edits] == ([fixed] if fixed else [])
    if fixed and finding.fix.edits[0][0] == attribute:
        assert findings(fixed, attribute) == []


SOUND = {
    "Requirements": [
        # What condor_submit adds.
        '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk)',
        "((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))",
        '(versionGE(split(TARGET.CondorVersion)[1], "25.12.0") || (TARGET.Disk >= RequestDisk))',
        'stringListIMember("https",TARGET.HasFileTransferPluginMethods) && TARGET.HasDocker',
        "TARGET.HasContainer && (TARGET.HasDockerURL || TARGET.HasSIF) && TARGET.HasJava",
        "(countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs) && TARGET.Gpus >= 1",
        "(TARGET.HasVM =?= true) && (TARGET.VM_Type == MY.JobVMType) && (TARGET.VM_AvailNum > 0)",
        "TARGET.HasSelfCheckpointTransfers && CUDAVersion <= TARGET.CUDAMaxSupportedVersion",
        # What people write.
        'Arch == "INTEL" && OpSys == "WINDOWS" || Arch == "X86_64" && OpSys == "LINUX"',
        'OpSysName == "Debian" || OpSysName == "CentOS" && OpSysMajorVer == 7',
        "Level =?= undefined || Level > 2 && Up",
        'Machine != "a" && Machine != "b" && Machine =!= MachineAttrMachine1',
        "Memory > 1024 && Memory < 1025.5 && (Cpus < 2 || Cpus > 2) && TotalMemory > 1000000",
        'HasSSD && HasGPU && HasCVMFS && HasMatlab && Rack == "a" && Stage > 1 && has_avx512vl',
        'CUDADriverVersion >= "11.0" && TARGET.Site == Site && GLIDEIN_Site =!= "x"',
        "(GPUs ?: 0) > 0 && !HasDocker =?= true && Disk > ImageSize && Memory * 1024 > ImageSize",
        "Big && Up ? Memory > 4096 : true",
    ],
    "RequestMemory": [
        "ifthenelse(MemoryUsage =!= undefined,MemoryUsage,(ImageSize + 1023) / 1024)",
        "max({2048, MemoryUsage * 3 / 2})",
        "ResidentSetSize / 1000 * 2",
    ],
    "RequestDisk": ["DiskUsage", "MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024"],
    "OnExitRemove": ["NumJobCompletions > JobMaxRetries || ExitCode =?= 0"],
    "LeaveJobInQueue": [
        "JobStatus == 4 && (CompletionDate =?= undefined || CompletionDate == 0"
        " || ((time() - CompletionDate) < 864000))"
    ],
    "PeriodicRemove": [
        "JobStatus == 5 || JobStatus == 1 && time() - QDate > 86400",
        "MemoryUsage > 2 * RequestMemory || ResidentSetSize > RequestMemory * 1024 * 1.5",
        "time() - QDate > 7 * 86400",
    ],
    "PeriodicRelease": ["HoldReasonCode == 13 || HoldReasonCode == 3 && HoldReasonSubCode == 4"],
    "START": [
        '(TARGET.Owner =?= UNDEFINED) || (TARGET.Owner =?= "ann")',
        '(State != "Unclaimed" && State != "Owner") || KeyboardIdle > 15 * 60',
        "ClockDay == 0 || ClockDay == 6 || ClockMin < 420 && ClockMin >= 0",
        "TARGET.Owner == NodeOwner && TARGET.ImageSize < Memory * 1024",
    ],
}


@pytest.mark.parametrize(
    ("attribute", "text"), [(name, text) for name, texts in SOUND.items() for text in texts]
)
def test_sound_expressions_give_nothing(attribute, text):
    assert findings(text, attribute) == []


def test_a_mistake_is_found_in_an_attribute_that_requirements_reads():
    ad = ClassAd({"Requirements": Expr("Fits"), "Fits": Expr("Rack == undefined")})
    (finding,) = [mistake.finding for mistake in lint_job(ad, {})]
    assert finding.fix.edits == (("Fits", Expr("Rack =?= undefined")),)
    assert (finding.attributes, finding.clauses) == (("Rack", "Fits"), ("Rack == undefined",))
    assert lint_job(ad.updated({"Fits": True}), {}) == []


def test_long_generated_lists():
    hosts = [f'"n{number}"' for number in range(2000)]
    assert findings(" && ".join(f"Machine != {host}" for host in hosts)) == []
    assert findings(" || ".join(f"Machine == {host}" for host in hosts)) == []
    (finding,) = findings(" || ".join(f"Machine != {host}" for host in hosts))
    assert finding.rule == "always-true"


def test_any_expression_gives_findings_whose_fixes_parse():
    rng, count = random.Random(1), 0
    words = ["Memory", "ImageSize", "QDate", "State", "MY.Owner", "Memroy", "Least", "'a b'", "x"]

    def leaf(rng):
        return rng.choice(words) if rng.random() < 0.5 else expression_generators.value(rng)

    for _ in range(500):
        text = (
            expression_generators.nested(rng, leaf, 3)
            if rng.random() < 0.8
            else expression_generators.builtins(rng)[0]
        )
        attribute = rng.choice(["Requirements", "START", "PeriodicHold", "RequestMemory"])
        for finding in findings(text, attribute):
            count += 1
            assert [expr for _, expr in finding.fix.edits if expr.problem] == [], text
    assert count > 200
