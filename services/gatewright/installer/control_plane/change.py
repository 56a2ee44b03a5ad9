"""What makes a change one that must be rolled out, and what the rollout is told of it."""

from collections.abc import Iterator
from itertools import takewhile

from gatewright.installer.control_plane.values.drain import with_budget
from gatewright.installer.control_plane.values.proxy_pods import Configuration, proxy_image
from gatewright.installer.drift import differences
from gatewright.installer.outcome import NOTHING, Outcome, Problem, blocked, give
from gatewright.installer.results import Change, Clearance, Rolling
from gatewright.model.objects import Json, dig, digest, merge

# These values say how many istiods run. They follow the number of nodes and affect no request, so they need no rollout.
_SIZE = ("autoscaleMin", "autoscaleMax", "replicaCount", "rollingMaxUnavailable", "pdb")
_NAMED = 3
_BUDGET = "defaultPodDisruptionBudget"


def identity(wanted: Configuration) -> str:
    """Names a configuration. The name stays the same while classes come and go, and while istiod is scaled."""
    return digest([wanted.version, _core(wanted.values), distinct_overlays(wanted.values)])


def distinct_overlays(values: Json) -> list[str]:
    """The digests of the different overlays that the classes have."""
    distinct = {digest(each): each for each in _overlays(values).values()}
    return sorted({digest(with_budget(each)) for each in distinct.values()})


def reaches_istiod(one: Configuration, other: Configuration) -> bool:
    return one.version != other.version or _core(one.values) != _core(other.values)


def differs(one: Configuration, other: Configuration) -> bool:
    """Whether the two differ in anything that a Gateway could notice.

    A class that only one of them has does not count, because it has no Gateway yet. In an adopted release it may have.
    """
    return reaches_istiod(one, other) or any(changed_classes(one, other))


def with_harmless_parts(before: Configuration, wanted: Json) -> Json:
    """The running values, with the wanted classes and the wanted number of istiods."""
    running, changed = before.values, set(changed_classes(before, Configuration("", wanted)))
    classes = {name: each for name, each in _overlays(wanted).items() if name not in changed}
    classes |= {name: each for name, each in _overlays(running).items() if name in changed}
    size = _only(wanted, _SIZE) | {
        "pilot": _only(dig(wanted, "pilot", default={}), _SIZE),
        "global": _only(dig(wanted, "global", default={}), (_BUDGET,)),
    }
    return merge(_core(running), {key: part for key, part in size.items() if part != {}}) | (
        {"gatewayClasses": classes} if classes else {}
    )


def summary(before: Configuration, after: Configuration) -> str:
    if before.version != after.version:
        return f"the move from istiod {before.version} to {after.version}"
    paths = differences(_core(after.values), _core(before.values), whole=("",))
    names = [".".join(takewhile(lambda step: not step.isdecimal(), at.split("/")[1:4])) for at in paths]
    names = list(dict.fromkeys([*names, *["gatewayClasses"] * any(changed_classes(before, after))]))
    more = f" and {len(names) - _NAMED} more values" if len(names) > _NAMED else ""
    return f"a change of {', '.join(names[:_NAMED])}{more}" if names else f"istiod {after.version}"


def new_images(before: Configuration, after: Configuration, defaults: Json) -> dict[str, str]:
    images = {name: [proxy_image(each, name, defaults) for each in (before, after)] for name in _overlays(after.values)}
    return {name: old for name, (old, new) in images.items() if old != new}


def is_cleared(clearance: Clearance | None, change: str) -> bool:
    return clearance is None or clearance.cleared == change


def failure_of(clearance: Clearance | None, change: str, resumes: frozenset[str]) -> str:
    """Why the rollout has given that change up, unless the admin has asked for another attempt since."""
    failed = clearance and clearance.failed == change and resumes <= clearance.resumes
    return clearance.cause if clearance and failed else ""


def progress(clearance: Clearance | None, change: Change) -> Outcome:
    """Reports a rollout as under way.

    The control plane says this itself. Otherwise a report could call a new generation ready before the rollout has
    begun.
    """
    if clearance and clearance.under_way:
        return blocked(*clearance.under_way) + give(Rolling(clearance.under_way))
    if clearance and (change.gated or not change.good) and change.id != clearance.proven:
        starting = clearance.stuck or Problem("Upgrading", f"Rolling out {change.summary}.")
        return blocked(*starting) + give(Rolling(starting))
    return NOTHING


def held_message(what: str, cause: str, running: str, held: str) -> str:
    return (
        f"{what}: {cause.rstrip('.')}. Staying on the last good release, {running}. Change the "
        f"{'values' if held == running else 'version'}, or run `gatewright resume` to try again."
    )


def _overlays(values: Json) -> Json:
    overlays = values.get("gatewayClasses")
    return (
        {name: each for name, each in overlays.items() if isinstance(each, dict)} if isinstance(overlays, dict) else {}
    )


def changed_classes(one: Configuration, other: Configuration) -> Iterator[str]:
    """The classes whose overlays differ.

    Gaining our default budget and strategy does not count, since that restarts nothing.
    """
    ours, theirs = _overlays(one.values), _overlays(other.values)
    names = ours | theirs if one.adopted or other.adopted else (name for name in ours if name in theirs)
    pairs = ((name, ours.get(name, {}), theirs.get(name, {})) for name in names)
    return (name for name, a, b in pairs if a != b and with_budget(a) != with_budget(b))


def _core(values: Json) -> Json:
    core = _without(values, (*_SIZE, "gatewayClasses"))
    parts = {"pilot": _SIZE, "global": (_BUDGET,)}
    return core | {key: _without(core[key], left) for key, left in parts.items() if isinstance(core.get(key), dict)}


def _only(values: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in values.items() if key in keys}


def _without(values: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in values.items() if key not in keys}
