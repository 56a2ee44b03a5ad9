"""`gatewright why`: follows a host name to its backend, and names the first broken link."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from gatewright.cli import options
from gatewright.cli.options import Output
from gatewright.cli.terminal import Cell, paint, print_data, run, table

if TYPE_CHECKING:
    from gatewright.model.messages.health import Explanation, Link, Problem

app = typer.Typer()

EXIT_BROKEN = 3

_MARKS = {"Ok": Cell("ok", "green"), "Broken": Cell("BROKEN", "red"), "Unknown": Cell("unknown", "yellow")}


@app.command()
def why(
    target: Annotated[
        str, typer.Argument(metavar="HOST[/PATH]", help="A host name, with a path if you like, or a URL.")
    ],
    gateway: Annotated[str, typer.Option(help="Only through this Gateway, as NAME or NAMESPACE/NAME.")] = "",
    cluster: options.ClusterOption = None,
    output: options.OutputOption = Output.text,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Say why a host does not work, and what to do. Exits with 3 if a link is broken.

    It reads Kubernetes and asks the proxies, so it works while Gatewright is down. It sends no request to the host.
    """
    from contextlib import suppress

    from gatewright.cli.clients.site import Address, enter, hide_values_of, open_management
    from gatewright.health.why.explain import explain
    from gatewright.health.why.target import parse_target
    from gatewright.kube.errors import Forbidden
    from gatewright.model.messages.health import WhyQuery

    parse_target(target)
    query = options.checked(WhyQuery, {"gateway": "--gateway"}, target=target, gateway=gateway)

    async def ask() -> "Explanation":
        async with (
            open_management(Address(cluster, namespace, context, kubeconfig, config)) as home,
            enter(home) as site,
        ):
            with suppress(Forbidden):
                hide_values_of(site, [await site.installation()])
            answer = await explain(site.kube, site.name, site.names, query)
            site.print_notes()
            return answer

    answer = run(ask())
    if output is Output.text:
        print("\n".join(_render(answer)))
    else:
        print_data(answer.model_dump(mode="json"), output)
    if answer.verdict == "Broken":
        raise typer.Exit(EXIT_BROKEN)


def _render(answer: "Explanation") -> Iterator[str]:
    from gatewright.model.formats.yamltext import dump

    for trail in answer.trails:
        yield paint(trail.url + (f" through Gateway {trail.gateway}" if trail.gateway else ""), "bold")
        yield from table(
            [row for link in trail.links for row in _rows(_MARKS[link.verdict], link.step, link)], indent=2
        )
        for manifest in trail.links[-1].manifests:
            yield from (paint(line) for line in ("---", *dump(manifest).splitlines()))
        yield ""
    if answer.notes:
        yield from table([row for each in answer.notes for row in _rows(Cell("note", "yellow"), "", each)])
        yield ""
    yield paint(answer.summary, _MARKS[answer.verdict].style)


def _rows(mark: Cell, step: str, said: "Link | Problem") -> Iterator[list[str | Cell]]:
    yield [mark, step, f"{said.reason}: {said.message}" if said.reason else said.message]
    if said.detail:
        yield ["", "", Cell(said.detail, "dim")]
    if said.remedy:
        yield ["", "", f"-> {said.remedy}"]
