"""The status that a report calls for, as a merge patch. Pure."""

from gatewright.model.conditions import merge_conditions
from gatewright.model.objects import Json, dig, generation_of, name_of, uid_of, version_of
from gatewright.model.reports import Report

_MODES = {"helm": "Helm", "olm": "OLM"}


def class_patch(gateway_class: Json, report: Report, now: str, /) -> Json | None:
    """None when the class is right already, or is not the one that the report was made for."""
    name = name_of(gateway_class)
    if name not in report.classes or not report.classes[name].describes(gateway_class):
        return None
    wanted = [
        each for each in report.conditions_for(name) if each.type not in report.dropped or _own(report, name, each.type)
    ]
    stored = dig(gateway_class, "status", "conditions", default=[])
    merged = merge_conditions(stored, wanted, generation=generation_of(gateway_class), now=now, dropped=report.dropped)
    return _patch(gateway_class, {"conditions": merged})


def installation_patch(installation: Json, report: Report, now: str, /) -> Json | None:
    subject = report.installation
    if subject is None or not subject.describes(installation):
        return None
    stored = dig(installation, "status", "conditions", default=[])
    status: Json = {
        "observedGeneration": subject.generation,
        "conditions": merge_conditions(stored, subject.conditions, generation=subject.generation, now=now),
    }
    if report.mode:
        status |= {"mode": _MODES.get(report.mode), "version": report.version or None}
    for field, entries in (("generations", report.generations), ("relatedResources", report.related)):
        if entries is not None:
            status[field] = [entry.as_json() for entry in entries] or None
    return _patch(installation, status)


def _own(report: Report, name: str, type_: str) -> bool:
    return any(each.type == type_ for each in report.classes[name].conditions)


def _patch(obj: Json, status: Json) -> Json | None:
    """A merge patch replaces the whole list, so the resourceVersion is what protects other writers' conditions."""
    changed = {field: value for field, value in status.items() if dig(obj, "status", field) != value}
    return (
        {"metadata": {"uid": uid_of(obj), "resourceVersion": version_of(obj)}, "status": changed} if changed else None
    )
