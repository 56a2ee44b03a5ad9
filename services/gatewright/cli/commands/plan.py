"""`gatewright plan`: what the installer would create, change and delete. It writes nothing to the cluster."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatewright.cli import options
from gatewright.cli.options import Mode, Output
from gatewright.cli.terminal import print_data, run
from gatewright.model.errors import GatewrightError

if TYPE_CHECKING:
    from gatewright.cli.clients.site import Address
    from gatewright.cli.preview.shapes import Plans, Preview
    from gatewright.cli.preview.what_if import WhatIf
    from gatewright.cli.selection import Selection
    from gatewright.model.objects import Json

app = typer.Typer()

EXIT_CHANGES, EXIT_BLOCKED = 3, 4


@app.command()
def plan(
    version: Annotated[str | None, typer.Option(help="What if the version were this, such as v1.31-latest?")] = None,
    mode: Annotated[Mode | None, typer.Option(case_sensitive=False, help="What if the mode were this?")] = None,
    filename: Annotated[
        str | None,
        typer.Option(
            "--filename", "-f", metavar="FILE", help="What if this were the Installation or Fleet? - reads stdin."
        ),
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option("--from", metavar="BUNDLE", help="Plan offline, from `gatewright bundle`'s archive.")
    ] = None,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 3 if there are changes, and 4 if the plan is blocked.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Show every line, also of a new release's objects.")] = False,
    cluster: options.ClusterOption = None,
    selector: options.SelectorOption = None,
    fleet: Annotated[
        str | None, typer.Option("--fleet", help="What each cluster of this Fleet would do with its template.")
    ] = None,
    output: options.OutputOption = Output.text,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Show what the installer would change, and whether istiod or the gateways would restart.

    It writes nothing to the cluster, and needs no NATS and no running Gatewright.
    """
    if bundle and any(each is not None for each in (version, mode, filename, cluster, selector, fleet)):
        problem = (
            "a bundle is one cluster at one moment, so it takes no --version, --mode, -f, -l, --fleet or --cluster"
        )
        raise typer.BadParameter(problem, param_hint="--from")
    options.refuse_with_cluster(cluster, selector=selector)

    from gatewright.cli.clients.site import Address
    from gatewright.cli.preview import many, text
    from gatewright.cli.preview.installation_file import read_subject
    from gatewright.cli.preview.shapes import Plans
    from gatewright.cli.preview.what_if import WhatIf
    from gatewright.cli.selection import Selection
    from gatewright.model.istio.versions import normalize
    from gatewright.model.objects import name_of

    result: Preview | Plans
    if bundle:
        result = run(_offline(bundle))
    else:
        file = None if filename is None else read_subject(filename, cluster, fleet)
        manifest, fleet_file = (None, file) if file and file["kind"] == "Fleet" else (file, None)
        if manifest and selector is not None:
            raise typer.BadParameter("an Installation file cannot be combined with -l", param_hint="-f")
        spelled = {Mode.helm: "Helm", Mode.olm: "OLM", None: None}[mode]
        asked = WhatIf(manifest, None if version is None else normalize(version), spelled)
        address = Address(name_of(manifest) if manifest else cluster, namespace, context, kubeconfig, config)
        selection = Selection(selector, name_of(fleet_file) if fleet_file else fleet)
        result = run(_online(address, asked, selection, fleet_file))
    if output is Output.text:
        print("\n".join(many.lines(result) if isinstance(result, Plans) else text.lines(result, full=full)))
    else:
        print_data(result.model_dump(mode="json"), output)
    if exit_code:
        plans = [each.plan for each in result.items] if isinstance(result, Plans) else [result]
        if any(not each or each.blockers for each in plans):
            raise typer.Exit(EXIT_BLOCKED)
        raise typer.Exit(EXIT_CHANGES if any(each and each.changes for each in plans) else 0)


async def _online(
    address: "Address", asked: "WhatIf", selection: "Selection", fleet_file: "Json | None"
) -> "Preview | Plans":
    from gatewright.cli.clients.site import open_management
    from gatewright.cli.preview.many import choose, plans_of
    from gatewright.cli.preview.one import plan_of

    async with open_management(address) as home:
        if not selection:
            return await plan_of(home, asked)
        chosen, asked, notes = await choose(home, selection, asked, fleet_file)
        if address.cluster is None:
            return await plans_of(home, chosen, asked, notes)
        if all(each.name != home.name for each in chosen):
            cause = f"Fleet {selection.fleet} has no cluster named {home.name[:253]}"
            raise GatewrightError(cause, "Leave out --cluster to see them all.")
        return await plan_of(home, asked)


async def _offline(bundle: Path) -> "Preview":
    from gatewright.cli.archive.replay import replay

    return replay(bundle)
