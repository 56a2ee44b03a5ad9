"""`gatewright hosted-account`: the account that Gatewright uses on a hosted cluster."""

from typing import Annotated

import typer

from gatewright.cli import options
from gatewright.cli.terminal import note, print_manifest, run

app = typer.Typer()


@app.command()
def hosted_account(
    filename: Annotated[
        str | None,
        typer.Option("--filename", "-f", metavar="FILE", help="An Installation with names of its own. - reads stdin."),
    ] = None,
    cluster: Annotated[str | None, typer.Option(help="A cluster that is in the fleet already.")] = None,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Print the service account and the roles to apply to a hosted cluster.

    Run it against the cluster that Gatewright runs on, whose settings give the names.
    """
    from gatewright.cli.clients.site import Address, open_management
    from gatewright.cli.preview.installation_file import read_manifest
    from gatewright.model.api.inheritance import effective
    from gatewright.model.objects import Json
    from gatewright.model.registry import accounts

    async def work() -> list[Json]:
        manifest = None if filename is None else read_manifest(filename, cluster)
        async with open_management(Address(cluster, namespace, context, kubeconfig, config)) as home:
            home.print_notes()
            if not home.deployed:
                note("note: Gatewright is not deployed on this cluster, so this machine's settings give the names.")
            installation = manifest or (await home.installation() if cluster else None)
            return accounts.hosted_account(home.settings.names_for(installation and effective(installation)))

    print_manifest(run(work()))
