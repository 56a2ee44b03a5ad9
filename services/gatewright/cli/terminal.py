"""What commands print: tables, JSON and YAML, with no password and nothing that a terminal would obey."""

import json
import os
import sys
import time
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from gatewright.model.errors import GatewrightError
from gatewright.model.privacy.redact import redact, redact_tree, redact_urls

T = TypeVar("T")

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def run(work: Coroutine[Any, Any, T]) -> T:
    """Runs a command's work, with the libraries' logs kept out of its output."""
    import asyncio

    from gatewright.runtime.logs import configure_logs

    configure_logs("critical")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return asyncio.run(_with_redacted_errors(work))


async def _with_redacted_errors(work: Coroutine[Any, Any, T]) -> T:
    """Errors are redacted here, because only this task knows the private strings of the cluster that it has read."""
    try:
        return await work
    except GatewrightError as error:
        error.args = (redact(str(error)),)
        raise


def safe(text: object) -> str:
    """One line, without passwords, and with nothing that a terminal would obey."""
    line = redact_urls(str(text))
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() else " " if c in "\r\n\t" else ascii(c)[1:-1] for c in line)


def paint(text: object, style: str = "") -> str:
    """`safe` text, styled when it goes to a terminal and NO_COLOR is unset."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty()
    return safe(text) if plain or not style else f"\x1b[{_STYLES[style]}m{safe(text)}\x1b[0m"


class Cell(NamedTuple):
    text: str
    style: str = ""


def table(rows: Iterable[Sequence[str | Cell]], header: Sequence[str] = (), indent: int = 0) -> list[str]:
    """Aligned lines. Nothing is cut or wrapped, so `grep` finds every name."""
    given = [[Cell(title, "bold") for title in header], *rows] if header else list(rows)
    cells = [[Cell(safe(c.text), c.style) if isinstance(c, Cell) else Cell(safe(c)) for c in row] for row in given]
    widths = [max(len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    padded = ((paint(*cell) + " " * (w - len(cell.text)) for cell, w in zip(row, widths, strict=True)) for row in cells)
    return [(" " * indent + "  ".join(row)).rstrip() for row in padded]


def print_data(data: Any, output: str) -> None:
    """JSON or YAML, without passwords."""
    from gatewright.model.formats.yamltext import dump

    clean = redact_tree(data)
    print(json.dumps(clean, indent=2) if output == "json" else dump(clean).removesuffix("\n"), flush=True)


def divider(output: str) -> str:
    """What comes before each answer of a watch."""
    if output != "text":
        return "---\n" if output == "yaml" else ""
    return ("\x1b[H\x1b[2J" if sys.stdout.isatty() else "") + paint(time.strftime("--- %H:%M:%S"), "dim") + "\n"


def note(text: str) -> None:
    """A remark on standard error, so that standard output stays data."""
    print(safe(redact(text)), file=sys.stderr, flush=True)


def print_manifest(objects: Iterable[Any]) -> None:
    """Prints YAML for `kubectl apply`, so nothing is redacted."""
    from gatewright.model.formats.yamltext import dump

    print("---\n".join(map(dump, objects)), end="", flush=True)
