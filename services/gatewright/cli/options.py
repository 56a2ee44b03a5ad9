"""The flags that commands share, which are kubectl's where it has them."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gatewright.model.errors import GatewrightError

if TYPE_CHECKING:
    from pydantic import BaseModel

Query = TypeVar("Query", bound="BaseModel")


class Mode(StrEnum):
    helm = "helm"
    olm = "olm"


class Output(StrEnum):
    text = "text"
    json = "json"
    yaml = "yaml"


OutputOption = Annotated[Output, typer.Option("--output", "-o", help="The format.")]
ContextOption = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
KubeconfigOption = Annotated[str | None, typer.Option("--kubeconfig", help="The kubeconfig file. Also KUBECONFIG.")]
NamespaceOption = Annotated[
    str | None, typer.Option("--namespace", "-n", help="Where Gatewright runs. Also GATEWRIGHT_NAMESPACE.")
]
ClusterOption = Annotated[
    str | None, typer.Option("--cluster", help="A cluster of the fleet. By default, the one that Gatewright runs on.")
]
SelectorOption = Annotated[
    str | None, typer.Option("--selector", "-l", help="One line for each cluster whose Installation has these labels.")
]
FleetOption = Annotated[str | None, typer.Option("--fleet", help="One line for each cluster of this Fleet.")]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings. Also GATEWRIGHT_CONFIG.")]


def refuse_with_cluster(cluster: str | None, **flags: str | None) -> None:
    for flag, value in flags.items():
        if cluster is not None and value is not None:
            raise typer.BadParameter(f"it cannot be combined with --{flag}", param_hint="--cluster")


def checked(model: type[Query], flags: dict[str, str], **values: Any) -> Query:
    """A query from a command line. `flags` spells the fields as the user does."""
    from pydantic import ValidationError

    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0])
        raise GatewrightError(f"{flags.get(field, field)}: {first['msg'].removeprefix('Value error, ')}") from None
