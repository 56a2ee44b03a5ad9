"""`gatewright serve`: runs services. Every setting is one of its flags."""

import importlib
import inspect
import json
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from gatewright.cli import options
from gatewright.model.registry.kind import GROUPS

if TYPE_CHECKING:
    from gatewright.runtime.service import Service

app = typer.Typer()

_SERVICES = ("installer", "status", "endpoints", "schema", "console", "fleet")
_UPSTREAM_FLAGS = {
    "operator_catalog": "--gateway-api-operator-catalog",
    "operator_channel": "--gateway-api-operator-channel",
    "operator_version": "--gateway-api-operator-version",
}

Which = StrEnum("Which", ["all", "watcher", *_SERVICES])  # type: ignore[misc]
WatcherGroup = StrEnum("WatcherGroup", list(GROUPS))  # type: ignore[misc]


class _GroupedHelp(TyperCommand):
    """Typer shows a flag's heading only through rich, which is slow to import."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            heading = getattr(param, "rich_help_panel", None) or f"{param.param_type_name.title()}s"
            if record := param.get_help_record(ctx):
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def serve(
    service: Annotated[Which, typer.Argument(help="The service to run.")],
    group: Annotated[WatcherGroup | None, typer.Option(help="The kinds that `serve watcher` watches.")] = None,
    config: options.ConfigOption = None,
    **flags: Any,
) -> None:
    """Run one service, or all of them.

    Each setting below is also a variable and a key of the config file: --nats-url is GATEWRIGHT_NATS_URL and nats_url.
    """
    from gatewright.runtime.config import load_settings

    if (service.value == "watcher") != (group is not None):
        raise typer.BadParameter("`serve watcher` needs it, and nothing else takes it", param_hint="--group")
    settings = load_settings(flags, config)

    from gatewright.runtime import process

    everything = service.value == "all"
    groups = GROUPS if everything else [group.value] if group else []
    names = _SERVICES if everything else [] if group else [service.value]
    factories = [_service(name) for name in names] + [partial(_service("watcher"), group=each) for each in groups]
    raise typer.Exit(process.serve(f"watcher-{group.value}" if group else service.value, settings, factories))


def _service(name: str) -> Callable[..., "Service"]:
    """Imports only what runs, which keeps each pod small."""
    factory: Callable[..., Service] = getattr(importlib.import_module(f"gatewright.{name}.service"), name.title())
    return factory


def _setting_flags() -> Iterator[inspect.Parameter]:
    """From a generated list: building the settings' model would triple the time that `--help` takes."""
    for name, setting in json.loads(Path(__file__).with_name("serve_flags.json").read_text()).items():
        flag, is_switch = f"--{name.replace('_', '-')}", setting["switch"]
        spellings = [f"{flag}/--no-{flag[2:]}"] if is_switch else filter(None, (flag, _UPSTREAM_FLAGS.get(name)))
        option = typer.Option(
            None, *spellings, help=setting["help"], show_default=False, rich_help_panel=setting["group"]
        )
        annotation = bool | None if is_switch else str | None
        yield inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)


_fixed = [p for p in inspect.signature(serve).parameters.values() if p.kind is not inspect.Parameter.VAR_KEYWORD]
serve.__signature__ = inspect.Signature([*_fixed, *_setting_flags()])  # type: ignore[attr-defined]
app.command(cls=_GroupedHelp)(serve)
