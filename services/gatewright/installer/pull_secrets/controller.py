"""The pull Secrets' controller: what it reads, and whether copies are wanted at all."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import assert_never

from gatewright.installer.cache import LiveCache
from gatewright.installer.controller import COMMON_KINDS, Context, Controller
from gatewright.installer.desired import Desired
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, give
from gatewright.installer.pull_secrets.copies import Inputs, away_refs, home_refs, keep_copies, remove_copies
from gatewright.installer.results import NotApplied, Uninstalling
from gatewright.model.messages.snapshot import Delta
from gatewright.model.objects import Json, is_deleting
from gatewright.model.registry.kinds import NAMESPACE, OPERAND_SECRET, SOURCE_SECRET


class State(Enum):
    WANTED = auto()
    NO_NAMESPACE = auto()  # the control plane makes it
    UNWANTED = auto()
    LEFT = auto()  # no class is active, but istiod stays


def classify(desired: Desired, observed: Inputs) -> State:
    if not desired.active:
        return State.UNWANTED if observed.uninstalling else State.LEFT
    namespace = observed.get(NAMESPACE, desired.names.operand_namespace)
    return State.WANTED if namespace and not is_deleting(namespace) else State.NO_NAMESPACE


def reconcile(desired: Desired, observed: Inputs) -> Outcome:
    match state := classify(desired, observed):
        case State.WANTED:
            return keep_copies(desired, observed)
        case State.NO_NAMESPACE:
            return Outcome(then=keep_copies(desired, observed))
        case State.UNWANTED:
            return remove_copies(desired, observed, keep=())
        case State.LEFT:
            return NOTHING
    assert_never(state)


class PullSecrets(Controller[Inputs]):
    name = "pull Secrets"
    kinds = (*COMMON_KINDS, NAMESPACE, OPERAND_SECRET, SOURCE_SECRET)
    reconcile = staticmethod(reconcile)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sources: LiveCache[Json] = LiveCache(context.management, [context.bind(SOURCE_SECRET)])

    def minds(self, delta: Delta) -> bool:
        return super().minds(delta) or is_deleting(delta.old) != is_deleting(delta.new)

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Inputs:
        live = await self.cache.read(home_refs(desired, observed), observed.watched)
        live |= await self.cache.read(away_refs(desired, replace(observed, live=live)), observed.watched, optional=True)
        refs = [
            SOURCE_SECRET.ref(each.name, desired.settings.secrets_namespace) for each in desired.spec.image_pull_secrets
        ]
        sources = await self._sources.read(refs, observed.watched)
        self._sources.retain(sources)
        return Inputs(
            **vars(self.with_live(observed, live)),
            pull_secrets={ref.name: secret for ref, secret in sources.items()},
            uninstalling=others.result(Uninstalling) is not None,
        )

    @staticmethod
    def status(outcome: Outcome, failures: Mapping[str, Problem]) -> Outcome:
        if not (problems := tuple(failures.values())[:10]):
            return outcome
        failed = Problem("ManagedClusterResourceApplyFailed", "\n".join(each.message for each in problems))
        return outcome + give(NotApplied(failed)) + Outcome(warnings=problems)
