"""Kubernetes label selectors: the text form of `kubectl -l`, the structured form, and matching."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, assert_never

from gatewright.model.objects import Json, dig

MAX_SELECTOR_LENGTH = 4096

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"(?:{_NAME})?")
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^(]*\))")
_SET = re.compile(r"(\S+)\s+(in|notin)\s*\(([^()]*)\)")
_COMPARISON = re.compile(r"([^\s!=<>]+)\s*(==|!=|=|<|>)\s*(\S*)")
_OPERATORS: dict[str, Operator] = {
    "in": "In",
    "notin": "NotIn",
    "=": "In",
    "==": "In",
    "!=": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


class SelectorError(ValueError):
    """A selector that Kubernetes would refuse."""


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Operator
    values: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if not _KEY.fullmatch(self.key):
            raise SelectorError(f"bad label selector: {self.key!r} is not a label key")
        wanted, pattern = ("an integer", _INTEGER) if self.operator in ("Gt", "Lt") else ("a label value", _VALUE)
        for value in sorted(self.values):
            if not pattern.fullmatch(value):
                raise SelectorError(f"bad label selector: {value!r} is not {wanted}")

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":
                if value is None or not _INTEGER.fullmatch(value):
                    return False
                [bound] = self.values
                return int(value) > int(bound) if self.operator == "Gt" else int(value) < int(bound)
            case _:
                assert_never(self.operator)


@dataclass(frozen=True, slots=True)
class Selector:
    """All requirements must hold, so the empty selector matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


def parse_selector(text: str) -> Selector:
    """Read a selector such as `app=web,tier in (a,b),!canary`."""
    if len(text) > MAX_SELECTOR_LENGTH:
        raise SelectorError(f"bad label selector: longer than {MAX_SELECTOR_LENGTH} characters")
    if not text.strip():
        return Selector()
    return Selector(tuple(_parse_requirement(part.strip()) for part in _COMMA_OUTSIDE_PARENTHESES.split(text)))


def _parse_requirement(text: str) -> Requirement:
    if found := _SET.fullmatch(text):
        return Requirement(found[1], _OPERATORS[found[2]], frozenset(value.strip() for value in found[3].split(",")))
    if found := _COMPARISON.fullmatch(text):
        return Requirement(found[1], _OPERATORS[found[2]], frozenset({found[3]}))
    if text.startswith("!"):
        return Requirement(text[1:].strip(), "DoesNotExist")
    return Requirement(text, "Exists")


def selector_from_object(selector: Mapping[str, Any]) -> Selector:
    """Read the `matchLabels` and `matchExpressions` form that API objects use."""
    labels = selector.get("matchLabels") or {}
    requirements = [Requirement(key, "In", frozenset({value})) for key, value in labels.items()]
    for expression in selector.get("matchExpressions") or ():
        operator, values = expression.get("operator"), frozenset(expression.get("values") or ())
        if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise SelectorError(f"bad label selector: {operator!r} is not an operator")
        if bool(values) != (operator in ("In", "NotIn")):
            raise SelectorError(f"bad label selector: {operator} {'takes no' if values else 'needs'} values")
        requirements.append(Requirement(expression.get("key", ""), operator, values))
    return Selector(tuple(requirements))


def selects(obj: Json, labels: dict[str, str]) -> bool:
    """Whether an object's `spec.selector` does. The API server skips one that is missing or malformed."""
    selector = dig(obj, "spec", "selector")
    try:
        return selector is not None and selector_from_object(selector).matches(labels)
    except SelectorError:
        return False
