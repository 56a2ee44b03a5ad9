"""A ClusterOperator's status, derived from the CSVs that exist now and the status that is stored. No I/O."""

import re
from collections.abc import Iterable

from gatewright.model.conditions import safe_message
from gatewright.model.formats.olm import claim_label, is_copy, is_our_subscription, version_key
from gatewright.model.names import Names
from gatewright.model.objects import (
    Json,
    dig,
    labels_of,
    list_at,
    name_of,
    namespace_of,
    object_key,
    oldest_first,
    parse_timestamp,
    place_of,
    text_at,
)
from gatewright.model.registry.olm_kinds import CSV
from gatewright.model.settings import Settings

NAME_LABEL = "olm.clusteroperator.name"
PATIENCE_SECONDS = 120  # A CSV that has not succeeded after this time counts as degraded.

_LAST_VERSION = re.compile(r"(?:Deployed version|Failed to deploy|Working toward) (.+)")


def expected_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys(filter(None, (*settings.cluster_operators, settings.subscription_cluster_operator))))


def labelled_names(csvs: Iterable[Json]) -> set[str]:
    return {labels_of(csv).get(NAME_LABEL, "") for csv in csvs if not is_copy(csv)} - {""}


def members(
    name: str, csvs: Iterable[Json], subscription: Json | None, stored: Json, settings: Settings, names: Names
) -> list[Json]:
    """The CSVs that this ClusterOperator mirrors.

    They are all in one namespace, and a CSV in another namespace cannot take their place.
    """
    originals = oldest_first(csv for csv in csvs if not is_copy(csv))
    found = [csv for csv in originals if labels_of(csv).get(NAME_LABEL) == name]
    recorded = _recorded(stored)
    if name == settings.subscription_cluster_operator:
        # An operator outlives its Subscription, so a CSV that is already mirrored stays mirrored.
        subscribed = subscription is not None and is_our_subscription(subscription, names)
        return [
            csv
            for csv in originals
            if namespace_of(csv) == names.subscription_namespace
            and (csv in found or object_key(csv) in recorded or (subscribed and _is_of(csv, subscription, names)))
        ]
    homes = [namespace for namespace, _ in recorded] + [namespace_of(csv) for csv in found]
    home = next((namespace for namespace in homes if any(namespace_of(csv) == namespace for csv in found)), "")
    return [csv for csv in found if namespace_of(csv) == home]


def active(csvs: list[Json]) -> Json:
    """The CSV at the end of the chain of replacements. Of several ends, the one with the highest version wins."""
    if ends := _ends(csvs):
        return max(ends, key=_rank)
    current, *rest = oldest_first(csvs)
    while successors := [csv for csv in rest if _replaces(csv) == name_of(current)]:
        current = max(successors, key=_rank)
        rest.remove(current)
    return current


def flaws(csvs: list[Json]) -> list[str]:
    """Describes what is odd about the CSVs. None of it stops the mirroring."""
    found = [f"{place_of(csv)} has no spec.version" for csv in csvs if not text_at(csv, "spec", "version")]
    found += [f"{place_of(csv)} replaces itself" for csv in csvs if _replaces(csv) == name_of(csv)]
    if csvs and not _ends(csvs):
        found.append(f"{', '.join(map(place_of, csvs))} replace each other in a cycle")
    return found


def derive(name: str, csvs: list[Json], stored: Json, settings: Settings, now: str) -> Json:
    """The new status. What these rules do not name stays as it is."""
    status = _Status(stored, now)
    expected = name in expected_names(settings)
    gone = [key for key in _recorded(stored) if key not in map(object_key, csvs)]
    last_version = _last_version(stored, gone[-1][1]) if gone else ""
    for key in gone:
        status.forget(*key)
    if csvs:
        _describe(status, active(csvs), settings.release_version, expected=expected)
    elif gone:
        status.set_healthy()
        status.set("Available", False, f"Uninstalled version {last_version}", "ClusterServiceVersionDeleted")
        status.set("Progressing", False, f"Uninstalled version {last_version}")
    elif expected and not list_at(stored, "conditions"):
        status.set("Degraded", False)
        status.set("Available", False)
        status.set("Progressing", True, f"waiting for events - source={name}")
    return status.as_json()


def _describe(status: "_Status", csv: Json, release_version: str, *, expected: bool) -> None:
    phase, version = text_at(csv, "status", "phase"), text_at(csv, "spec", "version") or "unknown"
    observed = f"ClusterServiceVersion {place_of(csv)} observed in phase {phase}"
    if phase == "Failed":
        observed += f" with reason: {text_at(csv, 'status', 'reason')}, message: {text_at(csv, 'status', 'message')}"
        status.set("Degraded", True, observed, "ClusterServiceVersionFailed")
        # This holds back upgrades of the whole cluster, which a label alone must not be able to do.
        if expected:
            status.set("Upgradeable", False, observed, "ClusterServiceVersionFailed")
        else:
            status.set("Upgradeable", True, "Safe to upgrade")
        status.set("Available", False, observed, "ClusterServiceVersionNotSucceeded")
        status.set("Progressing", False, f"Failed to deploy {version}")
    elif phase == "Succeeded":
        status.set_healthy()
        status.set("Available", True, observed, "ClusterServiceVersionSucceeded")
        status.set("Progressing", False, f"Deployed version {version}")
        status.set_version("operator", release_version)
        status.set_version(name_of(csv), version)
    elif object_key(csv) in status.recorded and (status.has_lasted("Progressing") or status.has_lasted("Degraded")):
        # OLM leaves the phase Failed within a second, and then waits for the operator's pod for ever.
        observed += f" for over {PATIENCE_SECONDS} s: {text_at(csv, 'status', 'message')}"
        status.set("Degraded", True, observed, "ClusterServiceVersionNotSucceeded")
        status.set("Available", False, observed, "ClusterServiceVersionNotSucceeded")
        if expected:
            status.set("Upgradeable", False, observed, "ClusterServiceVersionNotSucceeded")
        status.set("Progressing", True, f"Working toward {version}")
    else:
        status.set_healthy()
        if object_key(csv) not in status.recorded:
            status.restart("Progressing")
        status.set("Progressing", True, f"Working toward {version}")
    status.relate({"group": "", "resource": "namespaces", "name": namespace_of(csv)})
    status.relate(_related(*object_key(csv)))


class _Status:
    def __init__(self, stored: Json, now: str) -> None:
        self._stored, self._now, self.recorded = stored, now, _recorded(stored)
        self._conditions = {dig(each, "type"): each for each in list_at(stored, "conditions")}
        self._versions = {dig(each, "name"): each for each in list_at(stored, "versions")}
        self._related = list(list_at(stored, "relatedObjects"))

    def set(self, type_: str, holds: bool, message: str = "", reason: str = "") -> None:
        old = self._conditions.get(type_, {})
        since = old.get("lastTransitionTime", self._now) if old.get("status") == str(holds) else self._now
        words = {key: text for key, text in (("reason", reason), ("message", safe_message(message))) if text}
        self._conditions[type_] = {"type": type_, "status": str(holds), "lastTransitionTime": since, **words}

    def has_lasted(self, type_: str) -> bool:
        old = self._conditions.get(type_, {})
        since = parse_timestamp(old.get("lastTransitionTime", self._now))
        return old.get("status") == "True" and parse_timestamp(self._now) - since >= PATIENCE_SECONDS

    def restart(self, type_: str) -> None:
        if type_ in self._conditions:
            self._conditions[type_] = self._conditions[type_] | {"lastTransitionTime": self._now}

    def set_healthy(self) -> None:
        self.set("Degraded", False)
        self.set("Upgradeable", True, "Safe to upgrade")

    def set_version(self, name: str, version: str) -> None:
        self._versions[name] = {"name": name, "version": version}

    def relate(self, entry: Json) -> None:
        if entry not in self._related:
            self._related.append(entry)

    def forget(self, namespace: str, name: str) -> None:
        if name != "operator":
            self._versions.pop(name, None)
        self._related = [entry for entry in self._related if entry != _related(namespace, name)]

    def as_json(self) -> Json:
        lists = {
            "conditions": list(self._conditions.values()),
            "versions": list(self._versions.values()),
            "relatedObjects": self._related,
        }
        return self._stored | {key: items for key, items in lists.items() if items or key in self._stored}


def _is_of(csv: Json, subscription: Json | None, names: Names) -> bool:
    named = (text_at(subscription, "status", field) for field in ("installedCSV", "currentCSV"))
    package = names.operator_package
    claimed = claim_label(package, names.subscription_namespace) in labels_of(csv)
    return claimed or name_of(csv) in named or name_of(csv).startswith(f"{package}.")


def _ends(csvs: list[Json]) -> list[Json]:
    replaced = {_replaces(csv) for csv in csvs if _replaces(csv) != name_of(csv)}
    return [csv for csv in csvs if name_of(csv) not in replaced]


def _replaces(csv: Json) -> str:
    return text_at(csv, "spec", "replaces")


def _rank(csv: Json) -> tuple[object, ...]:
    return (
        version_key(text_at(csv, "spec", "version")) or (),
        text_at(csv, "metadata", "creationTimestamp"),
        object_key(csv),
    )


def _related(namespace: str, name: str) -> Json:
    return {"group": CSV.group, "resource": CSV.plural, "namespace": namespace, "name": name}


def _recorded(stored: Json) -> list[tuple[str, str]]:
    """The CSVs that the stored status describes. One that has since gone was deleted, however long ago."""
    entries = list_at(stored, "relatedObjects")
    keys = [(text_at(entry, "namespace"), text_at(entry, "name")) for entry in entries]
    return [key for key, entry in zip(keys, entries, strict=True) if entry == _related(*key)]


def _last_version(stored: Json, csv_name: str) -> str:
    """A CSV that never succeeded has no entry in `versions`, but Progressing has named its version."""
    messages = (
        text_at(each, "message") for each in list_at(stored, "conditions") if dig(each, "type") == "Progressing"
    )
    if found := _LAST_VERSION.fullmatch(next(messages, "")):
        return found[1]
    versions = (text_at(each, "version") for each in list_at(stored, "versions") if dig(each, "name") == csv_name)
    return next(versions, "unknown")
