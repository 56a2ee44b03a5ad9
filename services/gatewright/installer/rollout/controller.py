"""The rollout's controller: what it reads, and what it carries from one pass to the next."""

import time
from collections.abc import Collection, Mapping

from gatewright.installer.controller import COMMON_KINDS, Context, Controller
from gatewright.installer.desired import Desired
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Outcome, Problem, give
from gatewright.installer.results import Change, Clearance
from gatewright.installer.rollout import answers, second_istiod
from gatewright.installer.rollout.inputs import (
    Blueprint,
    Failures,
    Inputs,
    Memory,
    Questions,
    Routing,
    SecondIstiod,
    ServiceChange,
)
from gatewright.installer.rollout.machine import reconcile
from gatewright.installer.rollout.probes import Probes
from gatewright.installer.rollout.states import EYES
from gatewright.installer.steps import Rehearse, Remove, Step, Write
from gatewright.model.api.installation import InstallationSpec
from gatewright.model.api.rollout import Rollout, is_marked, read_rollout
from gatewright.model.messages.snapshot import Delta
from gatewright.model.objects import Json, Ref, uid_of
from gatewright.model.registry import kinds
from gatewright.model.registry.health_kinds import REHEARSAL_POD
from gatewright.model.registry.kind import Kind

_ECHO_SECONDS = 2
_ROUTING_SECONDS = 1


class Rollouts(Controller[Inputs]):
    name = "rollouts"
    kinds = tuple(dict.fromkeys((*COMMON_KINDS, kinds.CONFIG_MAP, *EYES)))
    reconcile = staticmethod(reconcile)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._probes, self._tried = Probes(context.kube), ""
        self._done: dict[str, float] = {}
        self._blueprints: dict[tuple[Ref, str], Blueprint] = {}
        self._second_istiod: dict[str, SecondIstiod] = {}
        self._routing: Routing | None = None
        self._service_changes: tuple[str, dict[str, list[ServiceChange]]] | None = None
        self._may_have_leftovers = True

    def spared(self, spec: InstallationSpec) -> Collection[Kind]:
        return EYES

    def minds(self, delta: Delta) -> bool:
        """A rollout that is under way runs on a timer, so changes of Gateways and their pods need not wake it."""
        if delta.kind == kinds.CONFIG_MAP.key:
            return delta.key[1] == self.context.names.rollout_ref.name
        if delta.kind == kinds.GATEWAY_DEPLOYMENT.key:
            return is_marked(delta.new) and not is_marked(delta.old)
        return delta.kind in (kinds.GATEWAY_CLASS.key, kinds.INSTALLATION.key, REHEARSAL_POD.key)

    def did(self, step: Step) -> None:
        if isinstance(step, Rehearse):
            self._tried, self._may_have_leftovers = step.attempt, True
        makes_a_pod = isinstance(step, Write) and step.ref.kind == REHEARSAL_POD.kind
        if makes_a_pod or isinstance(step, Remove) or (isinstance(step, Rehearse) and step.second_istiod):
            self._done[step.key] = time.monotonic()

    @staticmethod
    def status(outcome: Outcome, failures: Mapping[str, Problem]) -> Outcome:
        return outcome + give(Failures(failures))

    def while_waiting(self, why: Problem) -> Outcome:
        return give(Clearance(stuck=why))

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Inputs:
        names, asked = desired.names, others.result(Questions) or Questions()
        # The watch misses the rollout's ConfigMap if it has lost its label, so it is also read whenever a change is
        # pending.
        change = others.result(Change)
        matters = observed.has_rollout(names) or (change and not (change.good and change.applied))
        live = await self.cache.read([names.rollout_ref] if matters else [], observed.watched)
        rollout = read_rollout(live.get(names.rollout_ref))
        self._done = {key: at for key, at in self._done.items() if at > time.monotonic() - _ECHO_SECONDS}
        return Inputs(
            **vars(self.with_live(observed, live)),
            change=change,
            memory=others.result(Memory) or Memory(),
            readings=self._probes.ask(asked.proxies),
            blueprints=await self._read_blueprints(asked),
            second_istiod=await self._ask_second_istiod(asked.second_istiod, rollout),
            lease=(await self.context.kube.get(names.lease_ref) or {}) if asked.lease else None,
            routing=await self._read_routing(asked),
            service_changes=await self._read_service_changes(asked, observed, rollout),
            leftovers=tuple(await self._read_leftovers(observed, rollout)),
            tried=self._tried,
            unechoed=frozenset(self._done),
            failures=(others.result(Failures) or Failures({})).problems,
        )

    async def _read_blueprints(self, asked: Questions) -> dict[tuple[Ref, str], Blueprint]:
        known, self._blueprints = self._blueprints, {}
        for key in asked.blueprints.items():
            if found := known.get(key) or await answers.read_blueprint(self.context.kube, key[0]):
                self._blueprints[key] = found
        return self._blueprints

    async def _ask_second_istiod(self, pod: Json | None, rollout: Rollout | None) -> dict[str, SecondIstiod]:
        if not (pod and rollout):
            self._second_istiod = {}
        elif not (known := self._second_istiod.get(uid_of(pod))) or known.unread:
            mesh = second_istiod.mesh_ref(self.context.names, rollout.attempt)
            self._second_istiod = {uid_of(pod): await answers.ask_second_istiod(self.context.kube, pod, mesh)}
        return self._second_istiod

    async def _read_routing(self, asked: Questions) -> Routing | None:
        if not asked.routing:
            self._routing = None
        elif not self._routing or self._routing.at < time.time() - _ROUTING_SECONDS:
            self._routing = await answers.read_routing(self.context.kube, asked.services)
        return self._routing

    async def _read_service_changes(
        self, asked: Questions, observed: Observed, rollout: Rollout | None
    ) -> dict[str, list[ServiceChange]] | None:
        """Reads the Services once for each attempt."""
        if not (asked.overlays and rollout):
            self._service_changes = None
        elif not self._service_changes or self._service_changes[0] != rollout.attempt:
            gateways = observed.watched[kinds.GATEWAY.key]
            found = await answers.read_service_changes(self.context.kube, gateways, asked.overlays)
            self._service_changes = rollout.attempt, found
        return self._service_changes[1] if self._service_changes else None

    async def _read_leftovers(self, observed: Observed, rollout: Rollout | None) -> list[Json]:
        """No watch shows a rehearsal's leftovers, so they are listed on each pass until none is left."""
        if rollout and rollout.phase == "Rehearsing":
            self._may_have_leftovers = True
            return []
        if not (self._may_have_leftovers and (rollout or self._tried or observed.watched[REHEARSAL_POD.key])):
            return []
        found = await answers.read_leftovers(self.context.kube, self.context.names)
        self._may_have_leftovers = bool(found)
        return found
