"""The entry point. A command's module is imported only when it runs, so `--help` stays quick."""

import importlib
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from gatewright.model.errors import GatewrightError
from gatewright.model.privacy.redact import printable, redact

# Each is a module of `commands`.
COMMANDS = {
    "check": "Check that a cluster is fit for Gatewright, before or after the install.",
    "status": "Show each cluster's classes, istiod's health and what blocks progress.",
    "gateways": "List each Gateway with its address, proxies, routes and first problem.",
    "why": "Say why a host does not work, and what to do.",
    "plan": "Show what the installer would change, writing nothing.",
    "rollout": "Follow and steer the rollout of a change.",
    "adopt": "Print the Installation that takes over an existing istiod as it is.",
    "cluster": "Add a hosted cluster, or renew its token.",
    "hosted-account": "Print the account that Gatewright needs on a hosted cluster.",
    "history": "Show what changed, why, and what was done about it.",
    "endpoints": "List the host names that a cluster exposes.",
    "suspend": "Stop writing to a cluster.",
    "resume": "Write to a cluster again, and try a held upgrade once more.",
    "bundle": "Save a redacted archive for support.",
    "leave": "Once Gatewright is gone, take its finalizers off every cluster.",
    "charts": "Fill and list the chart store.",
    "serve": "Run one service, or all of them.",
    "sandbox": "Try Gatewright on a local control plane.",
}
_UNLISTED = ("hook",)
_HELP_FLAGS = ["-h", "--help"]


class _LazyCommands(TyperGroup):
    def __init__(self, **options: Any) -> None:
        # Enough to list a command, complete its name, and suggest it after a typing error.
        stubs = {name: TyperCommand(name, help=text, short_help=text) for name, text in COMMANDS.items()}
        options["commands"] = stubs
        super().__init__(**options)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        return name, _load(name) if name in COMMANDS else command, rest


def _load(name: str) -> Any:
    module_app = importlib.import_module(f"gatewright.cli.commands.{name.replace('-', '_')}").app
    module_app._add_completion, module_app.rich_markup_mode = False, None
    return typer.main.get_command(module_app)


app = typer.Typer(cls=_LazyCommands, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        from gatewright.runtime import VERSION

        print(f"gatewright {VERSION}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": _HELP_FLAGS})
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Gatewright installs Istio's control plane for a GatewayClass, and keeps it correct.

    Exit codes: 0 done, 1 error, 2 wrong command line, 3 a check failed or there are changes, 4 the plan is blocked.
    """


def main() -> None:
    name, *rest = sys.argv[1:] or [""]
    try:
        if name in COMMANDS or name in _UNLISTED:
            # Straight to the command: to check a group's own flags, Typer would load pydantic first.
            command = _load(name)
            if rest and rest[0] in getattr(command, "commands", ()):
                command, name, rest = command.commands[rest[0]], f"{name} {rest[0]}", rest[1:]
            command.main(rest, prog_name=f"gatewright {name}", help_option_names=_HELP_FLAGS)
        else:
            app(prog_name="gatewright")
    except GatewrightError as error:
        print(f"error: {printable(redact(str(error)))}", file=sys.stderr)
        sys.exit(1)
