"""OLM's conventions: how it names versions, marks what an operator owns, and copies CSVs."""

from collections.abc import Iterable
from typing import NamedTuple

from gatewright.model.istio.versions import SortKey, is_exact, sort_key
from gatewright.model.names import Names
from gatewright.model.objects import Json, annotations_of, labels_of, name_of, namespace_of, text_at

CLAIM_PREFIX = "operators.coreos.com/"
MANAGED_LABEL = "olm.managed"
SAIL_PACKAGE = "sailoperator"  # the community's

_LABEL_NAME_LIMIT = 63


class CsvName(NamedTuple):
    """`servicemeshoperator3.v3.4.1`, taken apart. The version is None when the name holds none."""

    operator: str
    version: SortKey | None

    @classmethod
    def of(cls, name: str) -> "CsvName":
        for at, letter in enumerate(name):
            if letter == "." and (version := version_key(name[at + 1 :])):
                return cls(name[:at], version)
        return cls(name, None)


def version_key(version: str) -> SortKey | None:
    """For ordering by SemVer; None for any other text."""
    version = version.partition("+")[0]
    return sort_key(version) if is_exact(version) else None


def compare_csvs(one: str, other: str) -> int | None:
    """-1 when the first is older, 0 or 1. None unless both are versions of one operator."""
    if one == other:
        return 0
    first, second = CsvName.of(one), CsvName.of(other)
    if first.operator != second.operator or first.version is None or second.version is None:
        return None
    return (first.version > second.version) - (first.version < second.version)


def newest(csvs: Iterable[str]) -> str:
    return max(csvs, key=lambda name: (CsvName.of(name).version or (), name), default="")


def is_of_operator(csv: str, package: str, sample: str) -> bool:
    """`sample` is a CSV of that package. Its CSVs need not be named after it."""
    return csv.startswith(f"{package}.") or CsvName.of(csv).operator == CsvName.of(sample).operator


def claim_label(package: str, namespace: str) -> str:
    """The label key that OLM puts on all that belongs to an installed package."""
    return CLAIM_PREFIX + f"{package}.{namespace}"[:_LABEL_NAME_LIMIT].rstrip("._-")


def is_copy(csv: Json) -> bool:
    """OLM copies a CSV into each namespace that its operator serves."""
    home = annotations_of(csv).get("olm.operatorNamespace", namespace_of(csv))
    return (
        text_at(csv, "status", "reason") == "Copied" or "olm.copiedFrom" in labels_of(csv) or home != namespace_of(csv)
    )


def is_our_subscription(subscription: Json, names: Names) -> bool:
    """An admin takes it over by removing the annotation."""
    place = (namespace_of(subscription), name_of(subscription))
    return place == (names.subscription_namespace, names.subscription) and names.ownership_key in annotations_of(
        subscription
    )
