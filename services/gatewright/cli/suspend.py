"""`gatewright suspend`: stops the installer's writes to one cluster."""

import typer

from gatewright.cli import common

app = typer.Typer()


@app.command()
def suspend(
    cluster: common.ClusterOption = None,
    namespace: common.NamespaceOption = None,
    context: common.ContextOption = None,
    kubeconfig: common.KubeconfigOption = None,
    config: common.ConfigOption = None,
) -> None:
    """Stop writing to a cluster: no repair, upgrade or uninstall until `gatewright resume`.

    istiod and the gateways keep running, and conditions are still reported.
    """
    from gatewright.cli.reach import switch
    from gatewright.cli.reach.site import Address

    print(common.safe(common.run(switch.suspend(Address(cluster, namespace, context, kubeconfig, config)))))
