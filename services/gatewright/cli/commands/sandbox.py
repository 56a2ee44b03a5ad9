"""`gatewright sandbox`: the whole product on a local control plane."""

from typing import Annotated

import typer

from gatewright.cli import options
from gatewright.cli.options import Mode

app = typer.Typer()


@app.command()
def sandbox(
    once: Annotated[bool, typer.Option("--once", help="Show the whole tour and one repair, and exit.")] = False,
    mode: Annotated[Mode | None, typer.Option(help="How Istio is installed. OLM's own part is played.")] = None,
    config: options.ConfigOption = None,
) -> None:
    """Run a local control plane, NATS and every service, and show an install, a Gateway and two upgrades.

    It needs no root and no Docker, and never uses your kubeconfig. Ctrl-C leaves nothing running.
    """
    from gatewright.runtime.config import load_settings
    from gatewright.sandbox.run import run_sandbox

    raise typer.Exit(run_sandbox(load_settings({"mode": mode and mode.value}, config), once))
