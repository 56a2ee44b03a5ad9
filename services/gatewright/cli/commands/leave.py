"""`gatewright leave`: what uninstalling the chart does, by hand."""

from typing import Annotated

import typer

from gatewright.cli import options
from gatewright.cli.terminal import run
from gatewright.model.errors import GatewrightError

app = typer.Typer()

_CHARTS_SECRETS_NAMESPACE = "gatewright-secrets"


@app.command()
def leave(
    secrets_namespace: Annotated[
        str | None, typer.Option(help=f"Where the kubeconfigs are. [default: {_CHARTS_SECRETS_NAMESPACE}]")
    ] = None,
    profile: Annotated[str | None, typer.Option(help="The profile that it ran with. Also GATEWRIGHT_PROFILE.")] = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Once Gatewright is gone, take its finalizers, conditions and admission policies off every cluster.

    istiod and the gateways keep running. Exits with 3 if a hosted cluster could not be freed.
    """
    from gatewright.cli import leaving
    from gatewright.cli.clients.deployed import config_maps
    from gatewright.cli.clients.kube import open_kube
    from gatewright.model.objects import namespace_of
    from gatewright.runtime.config import load_settings

    base = {"secrets_namespace": _CHARTS_SECRETS_NAMESPACE}
    settings = load_settings({"secrets_namespace": secrets_namespace, "profile": profile}, config, base=base)

    async def work() -> list[str]:
        async with open_kube(context, kubeconfig) as kube:
            if deployed := await config_maps(kube):
                raise GatewrightError(
                    f"Gatewright is still deployed in namespace {namespace_of(deployed[0])}, and would put it all back",
                    "Uninstall its chart, which does this too.",
                )
            await leaving.mark_fleets(kube)
            return await leaving.leave(kube, settings)

    if run(work()):
        raise typer.Exit(3)
    print("Every cluster answered. Anything that stays is named above.")
