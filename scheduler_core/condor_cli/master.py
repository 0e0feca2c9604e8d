"""A master's control over its startds."""

import re
from dataclasses import dataclass

from scheduler_core.classad import ClassAd, Expr, to_text
from scheduler_core.condor_cli.central_manager import master_ads
from scheduler_core.condor_cli.config_val import full_daemon_name, knob_values
from scheduler_core.condor_cli.tools import BRIEF, Tools, constraint_words

# A master's ad gives the start of each daemon, by its name in DAEMON_LIST; 0 if it is off.
_STARTS = {name: f"{name}_StartTime" for name in ("STARTD", *(f"STARTD{n}" for n in range(1, 10)))}
# condor_who is the one tool that asks a master how its daemons are, and it takes the master's
# address only from a log folder.
_ASK_MASTER = (
    'folder=$(mktemp -d) || exit; echo "$1" >"$folder/.master_address";'
    ' condor_who -log "$folder" -quick; rm -r "$folder"'
)


@dataclass(frozen=True)
class StartdControl:
    """A startd in a master's DAEMON_LIST. Every call may raise ToolError."""

    tools: Tools
    master: ClassAd
    daemon: str

    @property
    def host(self) -> str:
        return self.master.string("Machine")

    def startd_name(self) -> str:
        if self.daemon == "STARTD":
            return self.master.string("Name")
        local_name = re.search(r"-local-name\s+([\w.]+)", self._knob(f"{self.daemon}_ARGS"))
        name = self._knob(f"{local_name[1] if local_name else self.daemon}.STARTD_NAME")
        return full_daemon_name(name or self.daemon, self.host)

    def _knob(self, name: str) -> str:
        where = ("-address", self.master.string("MyAddress"))
        return "".join(knob_values(self.tools, where, [name]).values())

    @property
    def is_reported_off(self) -> bool:
        return self.master.integer(_STARTS[self.daemon]) == 0

    def is_off(self) -> bool:
        if self.is_reported_off:
            return True
        # The master tells the collector only at its next update, which may be minutes away.
        ask = ["sh", "-c", _ASK_MASTER, "condor_who", self.master.string("MyAddress")]
        lines = self.tools.runner.run(ask, seconds=BRIEF).out.splitlines()
        return f'{self.daemon} = "Hold"' in lines and f"{self.daemon}_PID = 0" in lines

    def keep_off(self, startd_address: str) -> None:
        """Tell the master not to start the retired startd again."""
        # The tool looks for the startd and then the master, with one constraint for both.
        choice = Expr(f"{self._by_name()} || MyAddress == {to_text(startd_address)}")
        self.tools.tell(
            "condor_off", "-peaceful", "-daemon", self.daemon, *constraint_words(choice)
        )

    def turn_on(self) -> None:
        choice = constraint_words(Expr(self._by_name()))
        self.tools.tell("condor_on", "-daemon", self.daemon, *choice)

    def _by_name(self) -> str:
        return f"Name == {to_text(self.master.string('Name'))}"


def startd_controls(tools: Tools, host: str | None = None) -> list[StartdControl]:
    constraint = None if host is None else Expr(f"Machine == {to_text(host)}")
    masters = master_ads(tools, constraint, ["Name", "Machine", "MyAddress", *_STARTS.values()])
    return [
        StartdControl(tools, master, daemon)
        for master in masters
        for daemon, start in _STARTS.items()
        if start in master
    ]
