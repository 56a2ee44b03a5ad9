"""`gatewright adopt`: the Installation that takes over an istiod which Helm has installed."""

from typing import Annotated

import typer

from gatewright.cli import options
from gatewright.cli.terminal import note, print_manifest, run

app = typer.Typer()


@app.command()
def adopt(
    release: Annotated[
        str | None, typer.Option(metavar="[NAMESPACE/]NAME", help="The Helm release, if there are several istiods.")
    ] = None,
    hosted: Annotated[
        str | None, typer.Option(metavar="NAME", help="This cluster is to join a fleet under that name.")
    ] = None,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Print the Installation that keeps an existing istiod as it is, and the rights that Gatewright then needs.

    It writes nothing. Apply the output with `kubectl apply --server-side`. It includes any secrets in the values.
    """
    from gatewright.cli.adoption.manifest import adoption
    from gatewright.cli.clients.site import Address

    objects, notes = run(adoption(Address(None, namespace, context, kubeconfig, config), release, hosted))
    for text in notes:
        note(f"note: {text}")
    print_manifest(objects)
