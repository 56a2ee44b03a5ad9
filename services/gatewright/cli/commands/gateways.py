"""`gatewright gateways`: each Gateway, and its first problem."""

from typing import TYPE_CHECKING, Annotated

import typer

from gatewright.cli import options
from gatewright.cli.options import Output
from gatewright.cli.terminal import Cell, divider, note, print_data, run, table

if TYPE_CHECKING:
    from gatewright.cli.fleet_gateways import ClusterGateways, FleetGateway, Listing

app = typer.Typer()

EXIT_NOT_READY = 3

_STYLES = {"Ready": "green", "Down": "red", "Starting": "cyan"}
_HEADER = ("CLUSTER", "GATEWAY", "CLASS", "STATE", "ADDRESS", "VERSION", "PODS", "RESTARTS", "ROUTES", "PROBLEM")


@app.command()
def gateways(
    cluster: Annotated[str | None, typer.Option(help="Only this cluster of the fleet.")] = None,
    selector: options.SelectorOption = None,
    fleet: options.FleetOption = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Print again at each change, until Ctrl-C.")] = False,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 3 unless all are known to be Ready.")
    ] = False,
    output: options.OutputOption = Output.text,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """List each Gateway with its address, proxies, routes and first problem.

    It reads Kubernetes, so it works while Gatewright is down.
    """
    from contextlib import aclosing

    from gatewright.cli.clients.site import Address, open_management
    from gatewright.cli.fleet_gateways import FleetGateways
    from gatewright.cli.selection import Selection

    if watch and exit_code:
        raise typer.BadParameter("it cannot be combined with --watch", param_hint="--exit-code")
    options.refuse_with_cluster(cluster, selector=selector, fleet=fleet)
    selection = Selection(selector, fleet)

    async def show() -> bool:
        shown, all_ready = None, False
        async with open_management(Address(cluster, namespace, context, kubeconfig, config)) as home:
            if selection:
                source = await FleetGateways.chosen_by(home, selection)
            else:
                source = await FleetGateways.of(home, whole_fleet=cluster is None)
            async with aclosing(source.listings(watch=watch)) as listings:
                async for listing in listings:
                    if (data := listing.model_dump(mode="json")) == shown:
                        continue
                    print(divider(output) if watch else "", end="")
                    if output is Output.text:
                        _print_table(listing)
                    else:
                        print_data(data, output)
                    for line in (*(() if selection else listing.unknown), *(() if shown else home.notes)):
                        note(f"warning: {line}")
                    shown, all_ready = data, not listing.unknown and all(i.state == "Ready" for i in listing.items)
        return all_ready

    if not run(show()) and exit_code:
        raise typer.Exit(EXIT_NOT_READY)


def _print_table(listing: "Listing") -> None:
    from gatewright.cli.fleet_gateways import ClusterListing

    if isinstance(listing, ClusterListing):
        print(
            "\n".join(table(map(_cluster_row, listing.clusters), ("CLUSTER", "READY", "OTHERS", "PROBLEM"))), flush=True
        )
        return
    if not listing.items:
        note("No Gateway has a class of Gatewright's.")
        return
    first = 0 if len({each.cluster for each in listing.items}) > 1 else 1
    print("\n".join(table([_row(each)[first:] for each in listing.items], _HEADER[first:])), flush=True)


def _cluster_row(item: "ClusterGateways") -> list[str | Cell]:
    if item.counts is None:
        return [item.cluster, Cell("unknown", "red"), "-", item.problem]
    others = ", ".join(f"{count} {state.lower()}" for state, count in sorted(item.counts.items()) if state != "Ready")
    ready = f"{item.counts.get('Ready', 0)}/{sum(item.counts.values())}"
    return [item.cluster, Cell(ready, "yellow" if others else "green"), others or "-", item.problem]


def _row(item: "FleetGateway") -> list[str | Cell]:
    more = f" ({item.problem_count - 1} more)" if item.problem_count > 1 else ""
    return [
        item.cluster,
        item.place,
        item.class_name,
        Cell(item.state, _STYLES.get(item.state, "yellow")),
        ",".join(item.addresses) or "-",
        ",".join(item.versions) or "-",
        f"{item.ready_pods}/{item.wanted_pods}",
        str(item.restarts),
        f"{item.routes - item.broken_routes}/{item.routes}",
        f"{item.problems[0].reason}: {item.problems[0].message}{more}" if item.problems else "",
    ]
