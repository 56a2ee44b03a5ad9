"""`gatewright resume`: ends a suspension, and the hold on a failed upgrade."""

import typer

from gatewright.cli import common

app = typer.Typer()


@app.command()
def resume(
    cluster: common.ClusterOption = None,
    namespace: common.NamespaceOption = None,
    context: common.ContextOption = None,
    kubeconfig: common.KubeconfigOption = None,
    config: common.ConfigOption = None,
) -> None:
    """Write to a cluster again, and try a held upgrade once more.

    `gatewright plan` shows beforehand what has been held back.
    """
    from gatewright.cli.reach import switch
    from gatewright.cli.reach.site import Address

    print(common.safe(common.run(switch.resume(Address(cluster, namespace, context, kubeconfig, config)))))
