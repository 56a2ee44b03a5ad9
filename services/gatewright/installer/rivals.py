"""Keeps the installer out of a cluster that another controller serves, since each would undo the other's releases.

A Gatewright claims a cluster on the oldest class. The claim names where it runs, and its bus. A newcomer in the same
place with another bus may be its successor after NATS was lost, so it asks, and takes over only if nobody refuses.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gatewright.bus.identity import BusIdentity
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import patch
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Problem
from gatewright.installer.renaming import renaming
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden, Invalid
from gatewright.model.api.claim import Claim, claim_on, claimed_names
from gatewright.model.conditions import OTHER_CONTROLLER
from gatewright.model.gates import Gate
from gatewright.model.names import CLAIM_ANNOTATION, Names
from gatewright.model.objects import Json, dig, is_deleting, name_of, place_of, resource_version_of
from gatewright.model.registry.kinds import INGRESS_OPERATOR

ANSWER_SECONDS = 5
_RETRY_SECONDS = 30


@dataclass(frozen=True)
class Rival:
    problem: Problem
    writes_classes: bool = True  # The rival writes the same class conditions as we do.
    writes_installation: bool = False
    classes: Sequence[Json] = ()  # If set, these classes are told in place of those with our controller name.


def ingress_operator(desired: Desired, observed: Observed) -> Problem | None:
    if desired.names.controller_name != Names().controller_name or not desired.gate(Gate.YIELD_TO_OPENSHIFT):
        return None
    running = (each for each in observed.objects(INGRESS_OPERATOR) if dig(each, "spec", "replicas", default=1))
    if not (operator := next(running, None)):
        return None
    return Problem(
        OTHER_CONTROLLER,
        f"OpenShift's ingress operator (Deployment {place_of(operator)}) serves {desired.names.controller_name}, so "
        "nothing is written. Stop it, or set another controller_name, revision and release. If it runs but leaves "
        f"GatewayClasses alone, turn off the gate {Gate.YIELD_TO_OPENSHIFT}.",
    )


class Claims:
    def __init__(self, kube: Kube, bus: BusIdentity) -> None:
        self._kube, self._bus, self._own_bus = kube, bus, ""
        self._contested_at: float | None = None  # when we asked, or last saw a rival
        self._written: tuple[str, Json] = ("", {})  # the resourceVersion that our last patch outdates, and its answer
        self._denied_until = 0.0

    async def settle(self, desired: Desired, observed: Observed, management: str) -> Rival | float | None:
        """Returns None if the cluster is ours, the rival if it is not, or the seconds to wait for an answer."""
        if problem := ingress_operator(desired, observed):
            return Rival(problem, writes_classes=False)
        if renamed := renaming(desired, observed, management):
            return Rival(renamed.problem, classes=renamed.classes)
        if not desired.classes:
            return None
        self._own_bus = self._own_bus or await self._bus.current()
        mine = Claim(
            namespace=desired.settings.namespace,
            management=management,
            bus=self._own_bus,
            names=claimed_names(desired.names),
        )
        classes = [self._newest(each) for each in desired.classes]
        carrier, claim = next(((each, found) for each in classes if (found := claim_on(each))), (classes[0], None))
        if claim and not _is_of(claim, mine, self._bus.known):
            if claim.refused in self._bus.known or not _is_of(claim, mine, [claim.bus]):
                self._contested_at = time.monotonic()
                return _rival(claim, carrier, mine)
            if claim.asked_by != mine.bus or self._contested_at is None:
                self._contested_at = time.monotonic()
                await self._write(carrier, claim.model_copy(update={"asked_by": mine.bus}))
        elif claim:
            self._contested_at = None
            if claim.asked_by and claim.asked_by not in self._bus.known:
                await self._write(carrier, claim.model_copy(update={"asked_by": "", "refused": claim.asked_by}))
            elif claim.names != mine.names and not desired.spec.suspend:
                await self._write(carrier, claim.model_copy(update={"names": mine.names}))
            elif is_deleting(carrier) and (heir := next((c for c in classes if not is_deleting(c)), None)):
                await self._write(heir, claim)
            return None
        # If a rival's claim has just gone, as when its class is deleted, the rival gets time to make it again.
        if self._contested_at and (left := self._contested_at + ANSWER_SECONDS - time.monotonic()) > 0:
            return left
        if not (desired.spec.suspend or desired.leaving):
            await self._write(carrier, mine)
        return None

    async def release(self, desired: Desired) -> None:
        for each in map(self._newest, desired.classes):
            await self._write(each, None)

    def _newest(self, gateway_class: Json) -> Json:
        outdated, answer = self._written
        return answer if resource_version_of(gateway_class) == outdated else gateway_class

    async def _write(self, gateway_class: Json, claim: Claim | None) -> None:
        """Raises `Conflict` if another was quicker. A policy that refuses the annotation stops no repair."""
        if claim == claim_on(gateway_class) or time.monotonic() < self._denied_until:
            return
        text = claim and claim.model_dump_json(exclude_defaults=True)
        step = patch(gateway_class, {"metadata": {"annotations": {CLAIM_ANNOTATION: text}}}, unchanged=True)
        try:
            self._written = resource_version_of(gateway_class), await self._kube.patch(step.ref, step.changes)
        except (Forbidden, Invalid):
            self._denied_until = time.monotonic() + _RETRY_SECONDS


def _is_of(claim: Claim, mine: Claim, buses: Collection[str]) -> bool:
    return (claim.namespace, claim.management) == (mine.namespace, mine.management) and claim.bus in buses


def _rival(claim: Claim, carrier: Json, mine: Claim) -> Rival:
    where = f"the cluster whose kube-system has the uid {claim.management}" if claim.management else "this cluster"
    twin = ", with another NATS" if _is_of(claim, mine, [claim.bus]) else ""
    message = (
        f"Another Gatewright serves this cluster, so nothing is written. It runs in namespace {claim.namespace} of "
        f"{where}{twin}. If it is gone for good, run `kubectl annotate gatewayclass {name_of(carrier)} "
        f"{CLAIM_ANNOTATION}-`."
    )
    return Rival(Problem(OTHER_CONTROLLER, message), writes_installation=claim.management == mine.management)
