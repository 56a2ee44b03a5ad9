"""Objects that spell out their records: DNSEndpoints and Scaleway records."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from gatewright.endpoints.limits import MAX_NAMES, MAX_SET_IDENTIFIER, MAX_TARGETS, require_within
from gatewright.endpoints.lookup import Lookup
from gatewright.endpoints.reading import Reading, list_at, mapping_at, quoted, text_at
from gatewright.endpoints.records import MAX_TTL, Record
from gatewright.model.messages.endpoints import EXPORT_LABELS

_MAX_TYPE = 16  # it is part of the token that continues a page


def resolve_dns_endpoint(declared: Reading, lookup: Lookup) -> list[Record]:
    # Read back, our own export would keep every name alive that it ever held.
    if EXPORT_LABELS.items() <= mapping_at(declared.obj, "metadata", "labels").items():
        return []
    records, entries = [], list_at(declared.obj, "spec", "endpoints")
    require_within(len(entries), MAX_NAMES, "entries")
    for position, entry in enumerate(entries):
        try:
            if declared.valid_names([text_at(entry, "dnsName")]):
                records.append(_as_written(declared, entry))
        except (AttributeError, TypeError, ValueError) as error:
            declared.problems.append(f"skipped entry {position}: {error}")
    return records


def _as_written(declared: Reading, entry: Mapping[str, Any]) -> Record:
    targets, labels = list_at(entry, "targets"), mapping_at(entry, "labels")
    require_within(len(targets), MAX_TARGETS, "targets")
    declared.count_pairs(1, len(targets))
    if not all(isinstance(target, str) for target in targets):
        raise TypeError("a target is not a string")
    record = Record(
        name=entry["dnsName"],
        type=_short_text(entry, "recordType", _MAX_TYPE),
        targets=tuple(targets),
        ttl=_ttl(declared, entry.get("recordTTL")),
        labels=tuple((key, text_at(labels, key)) for key in sorted(labels)),
        set_identifier=_short_text(entry, "setIdentifier", MAX_SET_IDENTIFIER),
        provider_specific=tuple((text_at(p, "name"), text_at(p, "value")) for p in list_at(entry, "providerSpecific")),
    )
    _require_no_password(declared, [*targets, *chain(*record.labels, *record.provider_specific)])
    return record


def _require_no_password(reading: Reading, texts: list[str]) -> None:
    if reading.holds_password(texts):
        raise ValueError("it holds what looks like a URL with a password")


def resolve_scaleway_record(record: Reading, lookup: Lookup) -> list[Record]:
    wanted = mapping_at(record.obj, "spec", "forProvider")
    record_type, data = _short_text(wanted, "type", _MAX_TYPE), text_at(wanted, "data")
    zone, host = text_at(wanted, "dnsZone").removesuffix("."), text_at(wanted, "name").removesuffix(".")
    if not (record_type and data and zone):
        return []
    target = data.removesuffix(".") if record_type == "CNAME" else data
    names = record.valid_names([f"{host}.{zone}" if host else zone])
    _require_no_password(record, [target])
    return [Record(name, record_type, (target,), _ttl(record, wanted.get("ttl"))) for name in names]


def _short_text(value: Mapping[str, Any], key: str, limit: int) -> str:
    text = text_at(value, key)
    if len(text) > limit:
        raise ValueError(f"{key} is longer than {limit} characters")
    return text


def _ttl(reading: Reading, value: Any) -> int:
    if value is None or (type(value) in (int, float) and 0 <= value <= MAX_TTL):
        return int(value or 0)
    reading.problems.append(f"ignored ttl {quoted(value)}: not from 1 to {MAX_TTL} seconds")
    return 0
