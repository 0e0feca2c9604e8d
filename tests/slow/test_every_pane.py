import re

import pytest

from condor_tui.tui.main_screen import PANES
from tests.support.paths import DATA
from tests.support.tui import running

EMPTY = re.compile(r"^(No |Nobody |The queue is empty|This dump has no history)", re.MULTILINE)


DUMPS = sorted(str(path.parent.relative_to(DATA)) for path in DATA.glob("*/*/slots.ads"))


@pytest.mark.parametrize("dump", DUMPS)
async def test_every_pane_draws_every_dump(dump):
    async with running(dump, (80, 24)) as terminal:
        for number, pane in enumerate(PANES, start=1):
            await terminal.press(str(number))
            await terminal.sees(f"[{number} {pane.TITLE}]", "? help", "· dump ·")
            await terminal.until(lambda: terminal.cursor or EMPTY.search(terminal.text), "its rows")
