"""What the sandbox prints: one line for each thing that happens, saying when, who and what."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gatewright.model.privacy.redact import printable

_COLOURS = {"you": "bright_blue", "sandbox": "magenta", "installer": "cyan", "status": "cyan", "OLM (played)": "yellow"}
_WHO_WIDTH = 12


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._started = time.monotonic()
        self._good, self._waiting = "✓○" if self._console.encoding.startswith("utf") else "+-"

    def heading(self, text: str) -> None:
        self._console.print()
        self.note(text, "bold")

    def note(self, text: str = "", style: str = "") -> None:
        """Never wrapped, so that commands and paths can be copied."""
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def tell(self, who: str, what: str, style: str = "", detail: str = "") -> None:
        clock = Text(f"{time.monotonic() - self._started:6.1f}s", "dim")
        actor = Text(printable(who).ljust(_WHO_WIDTH), _COLOURS.get(who, "green"))
        text = Text.assemble((printable(what), style), (printable(detail and f"  {detail}"), "dim"))
        if not self._console.is_terminal:
            self._console.print(Text("  ").join([clock, actor, text]), soft_wrap=True)
            return
        row = Table.grid(padding=(0, 2))
        row.add_column(no_wrap=True)
        row.add_column(no_wrap=True)
        row.add_column(overflow="fold")
        row.add_row(clock, actor, text)
        self._console.print(row)

    def condition(self, who: str, holds: bool, what: str, detail: str) -> None:
        sign, style = (self._good, "bold green") if holds else (self._waiting, "yellow")
        self.tell(who, f"{sign} {what}", style, detail)

    @contextmanager
    def busy(self, text: str) -> Iterator[None]:
        if not (self._console.is_terminal and self._console.encoding.startswith("utf")):
            yield
            return
        with self._console.status(Text(text, "dim")):
            yield
