"""Kubernetes quantities, such as `500m` and `2Gi`."""

import re
from decimal import Decimal

_QUANTITY = re.compile(r"([+-]?[0-9]{1,30}(?:\.[0-9]{0,30})?(?:[eE][-+]?[0-9]{1,2})?)([numkMGTP]|[KMGTP]i)?")
_FACTORS = {unit: Decimal(1000) ** power for power, unit in enumerate([*"num", "", *"kMGTP"], -3)}
_FACTORS |= {f"{letter}i": Decimal(1024**power) for power, letter in enumerate("KMGTP", 1)}


def quantity(value: object) -> Decimal | None:
    """None for what is no quantity."""
    found = _QUANTITY.fullmatch(str(value))
    return Decimal(found[1]) * _FACTORS[found[2] or ""] if found else None
