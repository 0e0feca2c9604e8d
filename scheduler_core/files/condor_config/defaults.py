"""What HTCondor's settings are when no file sets them, as far as policy and timers go."""

_TIMERS = {
    "ALIVE_INTERVAL": 300,
    "CLAIM_WORKLIFE": 1200,
    "CLASSAD_LIFETIME": 900,
    "JOB_DEFAULT_LEASE_DURATION": 2400,
    "KILLING_TIMEOUT": 30,
    "MAX_CLAIM_ALIVES_MISSED": 6,
    "NEGOTIATOR_CYCLE_DELAY": 20,
    "NEGOTIATOR_INTERVAL": 60,
    "NEGOTIATOR_MIN_INTERVAL": 5,
    "NEGOTIATOR_UPDATE_INTERVAL": 300,
    "PERIODIC_EXPR_INTERVAL": 60,
    "POLLING_INTERVAL": 5,
    "Q_QUERY_TIMEOUT": 20,
    "REQUEST_CLAIM_TIMEOUT": 1800,
    "SCHEDD_INTERVAL": 300,
    "SHADOW_QUEUE_UPDATE_INTERVAL": 900,
    "STARTER_INITIAL_UPDATE_INTERVAL": 8,
    "STARTER_UPDATE_INTERVAL": 300,
    "TCP_KEEPALIVE_INTERVAL": 360,
    "UPDATE_INTERVAL": 300,
}
_UNIVERSES = {"Standard": 1, "Vanilla": 5, "MPI": 8, "VM": 13}

#: Machine policy that runs any job to its end.
OPEN_POLICY = {
    **dict.fromkeys(("START", "CONTINUE", "WANT_VACATE"), "True"),
    **dict.fromkeys(("SUSPEND", "WANT_SUSPEND", "PREEMPT", "KILL"), "False"),
    "PREEMPTION_REQUIREMENTS": "False",
}

_POLICY_MACROS = {
    "MINUTE": "60",
    "HOUR": "3600",
    "ActivityTimer": "(time() - EnteredCurrentActivity)",
    "StateTimer": "(time() - EnteredCurrentState)",
    "BackgroundLoad": "0.3",
    "HighLoad": "0.5",
    "StartIdleTime": "15 * $(MINUTE)",
    "ContinueIdleTime": "5 * $(MINUTE)",
    "MaxSuspendTime": "10 * $(MINUTE)",
    "MaxVacateTime": "10 * $(MINUTE)",
    "MachineMaxVacateTime": "$(MaxVacateTime)",
    "SmallJob": "(TARGET.ImageSize < (15 * 1024))",
    **{name.upper(): str(number) for name, number in _UNIVERSES.items()},
    **{f"Is{name}": f"(TARGET.JobUniverse == $({name.upper()}))" for name in _UNIVERSES},
}

#: Macros that HTCondor has only after a `use` line, which is often in another file.
DESKTOP_MACROS = {
    "ActivationTimer": "ifThenElse(JobStart =!= UNDEFINED, (time() - JobStart), 0)",
    "LastCkpt": "(time() - LastPeriodicCheckpoint)",
    "NonCondorLoadAvg": "(LoadAvg - CondorLoadAvg)",
    "CpuBusy": "($(NonCondorLoadAvg) >= $(HighLoad))",
    "CpuIdle": "($(NonCondorLoadAvg) <= $(BackgroundLoad))",
    "CpuBusyTimer": "IfThenElse(CpuBusyValue is 1, time() - CpuBusyTime, 0)",
    "ConsoleBusy": "(ConsoleIdle < $(MINUTE))",
    "KeyboardBusy": "(KeyboardIdle < $(MINUTE))",
    "KeyboardNotBusy": "($(KeyboardBusy) == False)",
    "JustCpu": "($(CpuBusy) && $(KeyboardNotBusy))",
    "MachineBusy": "($(CpuBusy) || $(KeyboardBusy))",
}

# The file may be for any machine. These examples keep an expression that uses them well formed.
DETECTED = {
    "ARCH": "X86_64",
    "OPSYS": "LINUX",
    "HOSTNAME": "host",
    "FULL_HOSTNAME": "host.example.org",
    "IP_ADDRESS": "192.0.2.1",
    "UID_DOMAIN": "$(FULL_HOSTNAME)",
    "FILESYSTEM_DOMAIN": "$(FULL_HOSTNAME)",
    "DETECTED_CORES": "8",
    "DETECTED_CPUS": "8",
    "DETECTED_CPUS_LIMIT": "8",
    "DETECTED_PHYSICAL_CPUS": "8",
    "DETECTED_MEMORY": "16384",
    "NUM_CPUS": "$(DETECTED_CPUS_LIMIT)",
    "MEMORY": "$(DETECTED_MEMORY)",
    "IsLinux": "true",
    "IsWindows": "false",
}

DEFAULTS = {
    **{name: str(seconds) for name, seconds in _TIMERS.items()},
    **OPEN_POLICY,
    "IS_OWNER": "False",
    "DAEMON_LIST": "MASTER",
    **_POLICY_MACROS,
    **DESKTOP_MACROS,
    **DETECTED,
}
