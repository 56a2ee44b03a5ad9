"""Istio versions: exact ones such as v1.30.3, and aliases such as v1.30-latest."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import lru_cache

from gatewright.model.errors import GatewrightError

OLDEST_KUBERNETES = (1, 30)  # as in Gatewright's chart: the first in which a preStop hook can sleep

ALIAS_TO_PULL = "v1.31-latest"  # for an empty store, when no version is set
# Istio's last day of support for a minor version. All earlier ones have ended by then too.
_LAST_ENDED, _LAST_ENDED_ON = (1, 30), date(2026, 12, 16)

_NUMBER = r"(0|[1-9][0-9]{0,8})"
_EXACT = re.compile(rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z-]{{1,40}}(?:\.[0-9A-Za-z-]{{1,40}}){{0,5}}))?")
_ALIAS = re.compile(rf"v?{_NUMBER}\.{_NUMBER}-latest")
_SPELLING = "Write an exact version such as v1.30.3, or an alias such as v1.30-latest."
_MOST_LISTED = 8

SortKey = tuple[int, int, int, bool, tuple[tuple[bool, int, str], ...]]


class VersionError(GatewrightError):
    """A version is malformed, or no chart has it."""


def is_exact(version: str) -> bool:
    return _EXACT.fullmatch(version) is not None


def normalize(version: str) -> str:
    """The exact version or alias, with its `v`."""
    version = version.strip()
    if not version:
        raise VersionError("the Istio version is empty", _SPELLING)
    if not (_EXACT.fullmatch(version) or _ALIAS.fullmatch(version)):
        raise VersionError(f"{version[:64]!r} is not an Istio version", _SPELLING)
    return "v" + version.removeprefix("v")


@lru_cache(maxsize=256)
def minor(version: str) -> tuple[int, int]:
    """Major and minor number of an exact version or an alias."""
    first, second = re.split(r"[.-]", normalize(version)[1:])[:2]
    return int(first), int(second)


@lru_cache(maxsize=256)
def sort_key(version: str) -> SortKey:
    """Order exact versions as SemVer does: a prerelease comes before its release."""
    found = _EXACT.fullmatch(normalize(version))
    if found is None:
        raise VersionError(f"{version.strip()} is an alias", "Write an exact version such as v1.30.3.")
    parts = found[4].split(".") if found[4] else []
    prerelease = tuple((False, int(part), "") if part.isdigit() else (True, 0, part) for part in parts)
    return int(found[1]), int(found[2]), int(found[3]), not prerelease, prerelease


@lru_cache(maxsize=256)
def matches(asked: str, exact: str) -> bool:
    """Whether `exact` is a version that `asked` can stand for. An alias never stands for a prerelease."""
    try:
        asked, exact = normalize(asked), normalize(exact)
    except VersionError:
        return False
    if not is_exact(exact):
        return False
    return asked == exact if is_exact(asked) else "-" not in exact and minor(asked) == minor(exact)


def newest_match(asked: str, available: Sequence[str]) -> str | None:
    """The newest available version that `asked` can stand for."""
    return max((normalize(version) for version in available if matches(asked, version)), key=sort_key, default=None)


def newest_stable(available: Sequence[str]) -> str | None:
    stable = (normalize(version) for version in available if is_exact(version) and "-" not in version)
    return max(stable, key=sort_key, default=None)


def for_a_new_install(asked: str, available: Sequence[str]) -> str:
    return asked or newest_stable(available) or ALIAS_TO_PULL


def is_past_support(version: tuple[int, int], now: float, available: Sequence[str] = ()) -> bool:
    """Support ends six weeks after the next minor but one, so a third in the store also proves it."""
    newest = newest_stable(available)
    ended = version <= _LAST_ENDED and datetime.fromtimestamp(now, UTC).date() > _LAST_ENDED_ON
    return ended or bool(newest and minor(newest) >= (version[0], version[1] + 3))


def resolve(asked: str, available: Sequence[str]) -> str:
    """The exact version that `asked` means, given the versions in the chart store."""
    asked = normalize(asked)
    if found := newest_match(asked, available):
        return found
    pull = f"Run `gatewright charts pull {asked}`"
    if not (known := listing(available)):
        raise VersionError(f"the chart store is empty, so it has no Istio {asked}", f"{pull}.")
    raise VersionError(f"the chart store has no Istio {asked}", f"{pull}, or choose one of: {known}.")


def listing(available: Sequence[str]) -> str:
    """The newest few versions, for a message."""
    ordered = sorted({normalize(version) for version in available if is_exact(version)}, key=sort_key, reverse=True)
    older = len(ordered) - _MOST_LISTED
    return ", ".join(ordered[:_MOST_LISTED]) + (f" and {older} older" if older > 0 else "")


def leading_minor(text: str) -> tuple[int, int] | None:
    """The major and minor of another project's version, such as `v1.34.3-eks-1`."""
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})", text)
    return (int(found[1]), int(found[2])) if found else None
