"""Refuses other names while the istiod of the earlier ones runs, since nothing would keep it up any more. Pure.

The claim notes the names, since classes are watched under any names.
"""

from typing import NamedTuple

from gatewright.installer.desired import Desired
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Problem
from gatewright.model.api.claim import claim_on
from gatewright.model.names import Names
from gatewright.model.objects import Json, dig, name_of
from gatewright.model.registry.kinds import ANY_ISTIOD, GATEWAY_CLASS


class Renaming(NamedTuple):
    problem: Problem
    classes: list[Json]  # those that the earlier names serve


def renaming(desired: Desired, observed: Observed, management: str | None = None) -> Renaming | None:
    """`management` is the management cluster's id, as our claim has it. `plan` does not know it, and passes None."""
    classes, now = observed.objects(GATEWAY_CLASS), desired.names.identity
    for carrier, claim in ((each, claim_on(each)) for each in classes):
        if not claim or claim.namespace != desired.settings.namespace or management not in (None, claim.management):
            continue
        before = Names.model_construct(**claim.names)
        istiod = before.istiod_ref
        runs = ANY_ISTIOD.key in observed.failing or observed.get(ANY_ISTIOD, istiod.name, istiod.namespace)
        if before.identity == now or not runs:
            continue
        changes = ", ".join(
            f"{key} from {old or 'none'} to {now[key] or 'none'}"
            for key, old in before.identity.items()
            if old != now[key]
        )
        message = (
            f"Nothing is written, since the names cannot change while istiod ({istiod.namespace}/{istiod.name}) serves "
            f"GatewayClass {name_of(carrier)}: {changes}. Put the earlier profile, settings or spec.names back. To "
            "move, delete the classes under the earlier names first."
        )
        served = [each for each in classes if dig(each, "spec", "controllerName") == before.controller_name]
        return Renaming(Problem("NamesChanged", message), served)
    return None
