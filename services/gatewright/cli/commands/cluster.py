"""`gatewright cluster`: adds a hosted cluster."""

from typing import Annotated

import typer

from gatewright.cli import options
from gatewright.cli.terminal import run

app = typer.Typer(no_args_is_help=True)


@app.callback()
def cluster() -> None:
    """Add a hosted cluster, or renew its token."""


@app.command()
def add(
    hosted: Annotated[str, typer.Argument(metavar="CONTEXT", help="The context of the hosted cluster's admin.")],
    name: Annotated[str | None, typer.Option(help="The cluster's name. By default, made from the context's.")] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", "-l", metavar="KEY=VALUE", help="A label, by which a Fleet selects it. Repeatable."),
    ] = None,
    filename: Annotated[
        str | None,
        typer.Option("--filename", "-f", metavar="FILE", help="The Installation to create. - reads stdin."),
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="The API server as Gatewright's pods reach it.")
    ] = None,
    tls_server_name: Annotated[
        str | None, typer.Option(metavar="HOST", help="The name in the server's certificate, if not that of --server.")
    ] = None,
    proxy_url: Annotated[str | None, typer.Option(metavar="URL", help="A proxy for Gatewright's pods.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Add it although a check fails.")] = False,
    timeout: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="How long to wait until it is reached. 0 does not wait.")
    ] = 120,
    namespace: options.NamespaceOption = None,
    context: Annotated[
        str | None, typer.Option("--context", help="The context of the cluster that Gatewright runs on.")
    ] = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Check a cluster, give Gatewright an account there, and create its Secret and Installation.

    The Secret holds a token of that account, and none of your credentials. A second run renews the token.
    It exits with 3, and changes nothing, if a check fails.
    """
    from gatewright.cli.clients.site import Address
    from gatewright.cli.commands.check import EXIT_FAILED, report_lines
    from gatewright.cli.joining import steps
    from gatewright.cli.joining.wishes import wish_for
    from gatewright.cli.preview.installation_file import read_manifest

    file = None if filename is None else read_manifest(filename, name, flag="--name")
    route = {"server": server, "tls-server-name": tls_server_name, "proxy-url": proxy_url}
    wish = wish_for(hosted, name, labels or [], file, route)
    try:
        run(steps.add(Address(None, namespace, context, kubeconfig, config), wish, force=force, seconds=timeout))
    except steps.Unfit as unfit:
        print("\n".join([*report_lines(unfit.report), "Nothing was changed. Fix what failed, or add --force."]))
        raise typer.Exit(EXIT_FAILED) from None
