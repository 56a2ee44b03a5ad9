"""`gatewright rollout`: follows and steers the rollout of a change."""

import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from gatewright.cli import options
from gatewright.cli.options import Output
from gatewright.cli.terminal import Cell, divider, paint, print_data, run, safe, table

if TYPE_CHECKING:
    from gatewright.cli.clients.site import Address, Site
    from gatewright.console.shapes import FleetView
    from gatewright.model.api.rollout import Rollout

app = typer.Typer(no_args_is_help=True, help="Follow and steer the rollout of a change.")

EXIT_FAILED = 3

_STYLES = {"Done": "green", "Moved": "green", "Rehearsed": "green", "Withdrawn": "dim"}
_STYLES |= dict.fromkeys(("Held", "Halted", "RollingBack", "Failed"), "red")
_STYLES |= dict.fromkeys(("AwaitingApproval", "Blocked", "NotRehearsed"), "yellow")
_FLEET_STYLES = _STYLES | {"Ready": "green", "Updated": "green", "Waiting": "dim", "Paused": "yellow"}

_FleetOption = Annotated[str | None, typer.Option("--fleet", help="The rollout of this Fleet's template.")]


@app.command()
def status(
    watch: Annotated[
        bool | None,
        typer.Option(
            "--watch/--no-watch", "-w", help="Follow it until it ends or waits for you. The default on a terminal."
        ),
    ] = None,
    output: options.OutputOption = Output.text,
    cluster: options.ClusterOption = None,
    fleet: _FleetOption = None,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Show the latest rollout, Gateway by Gateway, or a Fleet's wave by wave. Exits with 3 if it has failed."""
    import asyncio

    from gatewright.cli import rollouts
    from gatewright.cli.clients.site import Address

    options.refuse_with_cluster(cluster, fleet=fleet)
    follows = sys.stdout.isatty() and output is Output.text if watch is None else watch

    async def show() -> bool:
        shown: object = ()
        async with rollouts.open_site(Address(cluster, namespace, context, kubeconfig, config)) as site:
            while True:
                rollout = await rollouts.read(site)
                if (data := rollout.progress().model_dump(mode="json") if rollout else None) != shown:
                    print(divider(output) if follows else "", end="")
                    if output is Output.text:
                        print("\n".join(_lines(site.name, rollout)), flush=True)
                    else:
                        print_data({"cluster": site.name, "rollout": data}, output)
                    shown = data
                waits = rollout and (rollout.paused or rollout.phase in ("AwaitingApproval", "Halted"))
                if waits or not (follows and rollout and rollout.is_active):
                    return bool(rollout and rollout.failure)
                await asyncio.sleep(0.5)

    if run(show() if fleet is None else _show_fleet(fleet, context, kubeconfig, output, follows=follows)):
        raise typer.Exit(EXIT_FAILED)


async def _show_fleet(name: str, context: str | None, kubeconfig: str | None, output: Output, *, follows: bool) -> bool:
    import asyncio

    from gatewright.cli import fleet_rollouts
    from gatewright.cli.clients.kube import open_kube
    from gatewright.console.fleets import fleet_view

    shown = None
    async with open_kube(context, kubeconfig) as kube:
        while True:
            if (view := fleet_view(await fleet_rollouts.read_observed(kube, name))) != shown:
                print(divider(output) if follows else "", end="")
                if output is Output.text:
                    print("\n".join(_fleet_lines(view)), flush=True)
                else:
                    print_data(view.model_dump(mode="json"), output)
                shown = view
            if not follows or view.state != "Progressing" or view.reason in ("AwaitingApproval", "Paused"):
                return view.state == "Failed" or view.reason == "GoingBack"
            await asyncio.sleep(fleet_rollouts.POLL_SECONDS)


def _fleet_lines(view: "FleetView") -> Iterator[str]:
    def styled(state: str) -> Cell:
        return Cell(state, _FLEET_STYLES.get(state, "cyan"))

    style = _FLEET_STYLES.get(view.reason) or styled(view.state).style
    yield f"{paint(f'Fleet {view.name}, {view.updated} of {view.total} updated:', 'bold')} {paint(view.reason, style)}"
    if rollout := view.rollout:
        to = f" to {rollout.version}" if rollout.version else ""
        yield safe(f"The rollout{to} began at {rollout.started}{' and was aborted' * rollout.aborted}.")
    yield safe(view.message)
    if view.waves:
        waves: list[list[str | Cell]] = [
            [each.name, styled(each.state), f"{each.updated}/{each.total}", str(each.failed), each.waiting_for]
            for each in view.waves
        ]
        yield from ("", *table(waves, ("WAVE", "STATE", "UPDATED", "FAILED", "WAITING FOR")))
    if view.clusters:
        clusters: list[list[str | Cell]] = [[c.name, c.wave, styled(c.state), c.message] for c in view.clusters]
        yield from ("", *table(clusters, ("CLUSTER", "WAVE", "STATE", "")))
    yield from (paint("Warning: ", "yellow") + safe(each) for each in view.warnings)


def _lines(cluster: str, rollout: "Rollout | None") -> Iterator[str]:
    if not rollout:
        yield safe(f"Cluster {cluster} has had no rollout.")
        return
    phase = paint(rollout.phase, _STYLES.get(rollout.phase, "cyan")) + paint(" (paused)" * rollout.paused, "yellow")
    yield f"{paint(f'Cluster {cluster}, {rollout.summary}:', 'bold')} {phase}"
    yield safe(f"Begun at {rollout.started}. {rollout.message} {rollout.unrehearsed}".strip())
    if rollout.gateways:
        rows: list[list[str | Cell]] = [
            [each.gateway, Cell(each.stage, _STYLES.get(each.stage, "")), each.message] for each in rollout.gateways
        ]
        yield from ("", *table(rows, ("GATEWAY", "STAGE", "")))
    if len(rollout.gateways) < sum(rollout.counts.values()):
        yield safe("In all: " + ", ".join(f"{count} {stage}" for stage, count in rollout.counts.items()) + ".")
    causes = [each.message for each in rollout.findings] or list(filter(None, [rollout.failure]))
    if causes:
        yield from ("", paint("Why it failed:" if rollout.failure else "What it waits for:", "bold"))
        yield from (f"  {safe(each)}" for each in causes)
    if rollout.pending:
        more = f" and {extra} more" if (extra := len(rollout.pending) - len(rollout.findings)) > 0 else ""
        yield f"To accept that{more} and go on, run `gatewright rollout approve`."


def _steer(name: str, text: str) -> None:
    """Adds the command that calls the function of that name in `rollouts`, or gives a Fleet that order."""

    @app.command(name, help=text)
    def command(
        cluster: options.ClusterOption = None,
        fleet: _FleetOption = None,
        namespace: options.NamespaceOption = None,
        context: options.ContextOption = None,
        kubeconfig: options.KubeconfigOption = None,
        config: options.ConfigOption = None,
    ) -> None:
        from gatewright.cli import rollouts
        from gatewright.cli.clients.site import Address

        address = Address(cluster, namespace, context, kubeconfig, config)
        if fleet is None:
            _do(address, getattr(rollouts, name))
        else:
            _do_for_fleet(address, fleet, name)


def _do_for_fleet(address: "Address", fleet: str, verb: str) -> None:
    from gatewright.cli import fleet_rollouts
    from gatewright.cli.clients.kube import open_kube

    async def work() -> str:
        async with open_kube(address.context, address.kubeconfig) as kube:
            return await fleet_rollouts.steer(kube, fleet, verb)

    options.refuse_with_cluster(address.cluster, fleet=fleet)
    print(safe(run(work())))


def _do(address: "Address", act: Callable[["Site"], Awaitable[str | list[str]]]) -> None:
    from gatewright.cli import rollouts

    async def work() -> str | list[str]:
        async with rollouts.open_site(address) as site:
            return await act(site)

    said = run(work())
    print("\n".join(map(safe, [said] if isinstance(said, str) else said)))


for _name, _text in {
    "approve": "Let a change go on: after its rehearsal, in spite of what was found, or to a Fleet's next wave.",
    "pause": "Move no further Gateway, or cluster of a Fleet. Those that are moving finish, and all are still watched.",
    "resume": "Go on with a paused rollout, or try a failed one again.",
    "restart": "Try a failed change again. If none has failed, restart every proxy, in batches.",
}.items():
    _steer(_name, _text)


@app.command()
def abort(
    force: Annotated[
        bool, typer.Option("--force", help="Release the Gateways at once, without going back first.")
    ] = False,
    cluster: options.ClusterOption = None,
    fleet: _FleetOption = None,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Give the change up, go back to the last good release, and leave nothing paused.

    While Gatewright is down, this command does so itself, and needs `helm` for it.
    """
    from gatewright.cli import aborting
    from gatewright.cli.clients.site import Address

    address = Address(cluster, namespace, context, kubeconfig, config)
    if fleet is None:
        _do(address, lambda site: aborting.abort(site, force=force))
    elif force:
        raise typer.BadParameter("it cannot be combined with --fleet", param_hint="--force")
    else:
        _do_for_fleet(address, fleet, "abort")
