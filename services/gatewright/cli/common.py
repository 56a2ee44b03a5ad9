"""What the admin's commands share: kubectl's flags, output formats, and text that is safe on a terminal."""

import json
import os
import sys
from collections.abc import Coroutine, Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer

from gatewright.model.redact import redact, redact_tree

if TYPE_CHECKING:
    from gatewright.kube.client import Kube

T = TypeVar("T")

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


class Output(StrEnum):
    text = "text"
    json = "json"
    yaml = "yaml"


OutputOption = Annotated[Output, typer.Option("--output", "-o", help="The format.")]
ContextOption = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
KubeconfigOption = Annotated[str | None, typer.Option("--kubeconfig", help="The kubeconfig file. Also KUBECONFIG.")]
NamespaceOption = Annotated[
    str | None, typer.Option("--namespace", "-n", help="Where Gatewright runs. Also GATEWRIGHT_NAMESPACE.")
]
ClusterOption = Annotated[
    str | None, typer.Option("--cluster", help="A cluster of the fleet. By default, the one that Gatewright runs on.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings. Also GATEWRIGHT_CONFIG.")]


def open_kube(context: str | None, kubeconfig: str | None) -> "Kube":
    """Use it with `async with`."""
    from functools import partial

    from gatewright.kube.client import Kube
    from gatewright.kube.kubeconfig import local_access

    return Kube(partial(local_access, context, kubeconfig), "gatewright-cli")


def run(work: Coroutine[Any, Any, T]) -> T:
    """Runs a command's work, with the libraries' logs kept out of its output."""
    import asyncio

    from gatewright.runtime.logs import configure_logs

    configure_logs("critical")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return asyncio.run(work)


def safe(text: object) -> str:
    """One line, without passwords, and with nothing that a terminal would obey."""
    line = redact(str(text))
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
    from gatewright.model.yamltext import dump

    clean = redact_tree(data)
    print(json.dumps(clean, indent=2) if output == "json" else dump(clean).removesuffix("\n"), flush=True)


def note(text: str) -> None:
    """A remark on standard error, so that standard output stays data."""
    print(safe(text), file=sys.stderr, flush=True)
