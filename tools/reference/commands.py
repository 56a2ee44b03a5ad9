"""The page of commands and their flags, with the words of `--help`."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args

import typer

from gatewright.cli import options
from gatewright.cli.main import COMMANDS, app
from tools.reference.markdown import code, page, table

_COMMON = (options.KubeconfigOption, options.ContextOption, options.ConfigOption, options.OutputOption)


def commands_page() -> str:
    root: Any = typer.main.get_command(app)
    commands = {name: root.resolve_command(typer.Context(root), [name])[1] for name in COMMANDS}
    return page(
        "Commands and flags",
        "[Using the commands](commands.md) has the exit codes, the rights and the output formats.",
        table(("Command", "What it does"), [(f"[`{name}`](#{name})", text) for name, text in COMMANDS.items()]),
        "## Common flags",
        "Each command's usage line shows which of these it takes.",
        _flags(commands["check"], [each for each in commands["check"].params if _is_common(each)]),
        *(block for name, command in commands.items() for block in _section(name, command)),
    )


def _section(name: str, command: Any) -> Iterator[str]:
    yield f"## {name}"
    for inner, each in getattr(command, "commands", {"": command}).items():
        if inner:
            yield f"### {name} {inner}"
        yield inspect.cleandoc(each.help or "")
        pieces = each.collect_usage_pieces(typer.Context(each))
        common = [f"[{param.opts[0]}]" for param in each.params if _is_common(param)]
        yield "```text\n" + " ".join(filter(None, ["gatewright", name, inner, *common, *pieces])) + "\n```"
        own = [param for param in each.params if not _is_common(param)]
        # The flags that are settings have a heading in `--help`, and a page of their own.
        yield _flags(each, [param for param in own if not param.rich_help_panel])
        if any(param.rich_help_panel for param in own):
            yield "Every [setting](configuration.md) except `nats_password` is also a flag."


def _is_common(param: Any) -> bool:
    """By its words, since a command may give the same flag another meaning."""
    return any(param.help == get_args(option)[1].help for option in _COMMON)


def _flags(command: Any, params: list[Any]) -> str:
    records = filter(None, (param.get_help_record(typer.Context(command)) for param in params))
    return table(("Flag or argument", "Meaning"), [(code(usage), meaning) for usage, meaning in records])
