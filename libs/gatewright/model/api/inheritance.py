"""An Installation's own spec, laid over what it inherits from a Fleet.

The template is kept apart, in `spec.inherited`. So a field that an admin sets is theirs even when it has the template's
value, and one that they remove falls back to the template in the same write.
"""

from collections.abc import Iterator
from itertools import islice

from gatewright.model.formats.depth import is_too_deep
from gatewright.model.objects import Json, dig, merge, text_at

OWN = "Installation"
_MOST_SOURCES = 100
_LONGEST_PATH = 200


def fleet_of(installation: Json | None) -> str:
    """The Fleet that last gave it a template, whether or not that still exists."""
    return text_at(installation, "spec", "inherited", "fleet")


def awaiting(fleet: str, template: Json) -> Json:
    """`spec.inherited` for a new member. Suspended, or a class that exists would get an istiod with the defaults."""
    # With these the installer can already report whether an istiod runs there.
    kept = {key: value for key, value in template.items() if key in ("names", "adopted", "mode")}
    return {"fleet": fleet, "spec": kept | {"suspend": True}}


def effective(installation: Json) -> Json:
    """With the spec that applies. `inherited.spec` gives way to `inherited.sources`, so twice is as once."""
    template = dig(installation, "spec", "inherited", "spec")
    if template is None or is_too_deep(installation):
        return installation
    own = {key: value for key, value in installation["spec"].items() if key != "inherited"}
    sources = list(islice(_sources(own, template, f"Fleet {fleet_of(installation)}", ""), _MOST_SOURCES))
    inherited = {key: value for key, value in installation["spec"]["inherited"].items() if key != "spec"}
    shared = {key: value for key, value in template.items() if key != "kubeconfigSecretRef"}
    return installation | {"spec": merge(shared, own) | {"inherited": inherited | {"sources": sources}}}


def _sources(own: Json, template: Json, fleet: str, prefix: str) -> Iterator[Json]:
    for key in sorted(own.keys() | template.keys()):
        if isinstance(own.get(key), dict) and isinstance(template.get(key), dict):
            yield from _sources(own[key], template[key], fleet, f"{prefix}{key}.")
        else:
            yield {"field": (prefix + key)[:_LONGEST_PATH], "source": OWN if key in own else fleet}
