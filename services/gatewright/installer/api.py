"""The installer as commands see it: read a cluster without the bus, and ask the controllers what they would do."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gatewright.bus.leases import Lease
from gatewright.helm.runner import Helm
from gatewright.installer.charts import ChartReader, ChartSummary
from gatewright.installer.cluster import KINDS
from gatewright.installer.control_plane import inputs as control_plane
from gatewright.installer.control_plane.controller import ControlPlane
from gatewright.installer.control_plane.helm.images import image_settings
from gatewright.installer.control_plane.helm.mode import way_back
from gatewright.installer.control_plane.helm.record import Record, identity, read_record
from gatewright.installer.control_plane.helm.target import TargetChooser
from gatewright.installer.control_plane.inputs import Releases
from gatewright.installer.control_plane.values.proxy_pods import (
    IMAGE_VALUES,
    MESH_VALUES,
    POD_VALUES,
    RESOURCE_VALUES,
    overrides,
)
from gatewright.installer.control_plane.versions import with_default_versions
from gatewright.installer.controller import Context
from gatewright.installer.crds import gateway_api
from gatewright.installer.crds import inputs as crds
from gatewright.installer.crds.controller import Crds
from gatewright.installer.crds.inputs import LiveCrd
from gatewright.installer.desired import Desired, desired_of, our_classes
from gatewright.installer.drift import differences
from gatewright.installer.dry_run.overlays import try_overlays
from gatewright.installer.dry_run.release import try_release
from gatewright.installer.dry_run.trial import Trial
from gatewright.installer.executor.helm_runs import run_helm_step
from gatewright.installer.gateways.controller import Gateways
from gatewright.installer.listing import list_kind, list_scope
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, blocked, combine, give
from gatewright.installer.pull_secrets import copies
from gatewright.installer.pull_secrets.controller import PullSecrets
from gatewright.installer.quotable import Quotable, remember_for, values_in
from gatewright.installer.renaming import renaming
from gatewright.installer.results import Change, CrdOwners, CrdsWanted, Uninstalling, Versions
from gatewright.installer.rivals import ingress_operator
from gatewright.installer.rollout.by_hand import clear_rollout_away, is_back, paused_deployments
from gatewright.installer.rollout.outline import outline
from gatewright.installer.steps import (
    Deploy,
    Patch,
    Rehearse,
    Remove,
    Scope,
    Step,
    TakeOver,
    Uninstall,
    Unlock,
    Write,
    WriteCrd,
    key_of,
)
from gatewright.model.api.installation import InvalidSpec
from gatewright.model.errors import GatewrightError
from gatewright.model.names import Names
from gatewright.model.objects import Json
from gatewright.model.settings import Settings

__all__ = [
    "IMAGE_VALUES",
    "KINDS",
    "MESH_VALUES",
    "POD_VALUES",
    "RESOURCE_VALUES",
    "Change",
    "ChartReader",
    "ChartSummary",
    "Context",
    "CrdOwners",
    "Deploy",
    "Desired",
    "Inputs",
    "LiveCrd",
    "Observed",
    "Outcome",
    "Patch",
    "Reader",
    "Record",
    "Rehearse",
    "Releases",
    "Remove",
    "Step",
    "TakeOver",
    "Uninstall",
    "Unlock",
    "Versions",
    "Write",
    "WriteCrd",
    "clear_rollout_away",
    "differences",
    "foresee",
    "is_back",
    "key_of",
    "list_kind",
    "our_classes",
    "outline",
    "overrides",
    "paused_deployments",
    "read_record",
    "record_digests",
    "values_in",
]


@dataclass(frozen=True, kw_only=True)
class Inputs(control_plane.Inputs, crds.Inputs, gateway_api.Inputs, copies.Inputs):
    """The inputs of all controllers, read at one moment."""

    hosted: bool = False
    installation: Json | None = field(default=None, repr=False)

    def names(self, settings: Settings) -> Names:
        return settings.names_for(self.installation)

    def desired(self, settings: Settings) -> Desired | None:
        """None when the Installation's spec is unusable, which `foresee` then says."""
        with suppress(InvalidSpec):
            asked = desired_of(self, self.installation, self.names(settings), settings, hosted=self.hosted)
            return with_default_versions(asked, self)
        return None


class Reader:
    def __init__(self, context: Context) -> None:
        self._context, self._control_plane = context, ControlPlane(context)
        remember_for(context.settings)

    async def try_out(self, step: Step) -> Trial:
        """The dry run that the installer makes before that step. Raises `HelmError` if the chart does not render."""
        kube, names = self._context.kube, self._context.names
        if isinstance(step, Deploy):
            return await try_release(step, Helm({}, names.operand_namespace, names.release), kube, self._context)
        return await try_overlays(step.overlays, kube, names)

    async def go_back(self) -> None:
        """Runs Helm for the last good release, as the installer would."""
        context = self._context
        for _ in range(2):  # the first step may only unlock the release
            inputs = await self.read(await self.list())
            if (desired := inputs.desired(context.settings)) and (step := way_back(desired, inputs)):
                await run_helm_step(step, context.kube, context, Lease(context.cluster, lambda: True))
                self._control_plane.invalidate()

    async def list(self) -> Observed:
        """Lists from the API server what the watchers would publish."""
        found = dict(
            zip(KINDS, await asyncio.gather(*(list_scope(self._context, Scope(k)) for k in KINDS)), strict=True)
        )
        absent = frozenset(kind.key for kind, objects in found.items() if objects is None)
        return Observed(
            now=time.time(), watched={kind.key: objects or {} for kind, objects in found.items()}, absent=absent
        )

    async def read(self, observed: Observed, installation: Json | None = None) -> Inputs:
        """Reads every controller's inputs. If `installation` is given, it is used in place of the stored one."""
        context, installation = self._context, installation or await self._control_plane.read_installation(observed)
        known: dict[str, Any] = vars(observed) | {"hosted": context.hosted, "installation": installation}
        if not (desired := Inputs(**known).desired(context.settings)):
            return Inputs(**known)
        main = replace(await self._control_plane.read(desired, observed, NOTHING), clearance=None)
        Quotable().note(installation, main)
        # Which chart is wanted is decided later, so the CRDs of all are read.
        every = tuple(crd for chart in main.charts.values() for crd in chart.crds)
        wanted = give(CrdsWanted(ChartSummary("", crds=every), ()))
        others = (Crds, gateway_api.GatewayApi, Gateways, PullSecrets)
        parts = [await each(context).read(desired, observed, wanted) for each in others] + [main]
        for part in parts:
            known |= vars(part)
        for key in ("live", "denied"):
            known[key] = {ref: each for part in parts for ref, each in getattr(part, key).items()}
        return Inputs(**known)


def foresee(inputs: Inputs, settings: Settings) -> list[Outcome]:
    """What the controllers would do now, and then after each wait for another program. Does no I/O."""
    try:
        desired = desired_of(inputs, inputs.installation, inputs.names(settings), settings, hosted=inputs.hosted)
    except InvalidSpec as error:
        return [blocked("InvalidSpec", str(error))]
    if renamed := renaming(desired, inputs):
        return [blocked(*renamed.problem)]
    if rival := ingress_operator(desired, inputs):
        # A plan is most useful before the other controller is stopped, so planning goes on as if it had been.
        first, *later = _stages(desired, inputs)
        return [blocked(*rival) + first, *later]
    return _stages(desired, inputs)


def _stages(desired: Desired, inputs: Inputs) -> list[Outcome]:
    main = ControlPlane.reconcile(desired, inputs)
    inputs = replace(inputs, uninstalling=main.result(Uninstalling) is not None)
    later = Crds.reconcile(desired, replace(inputs, crds_wanted=main.then.result(CrdsWanted))) if main.then else NOTHING
    crds_now = Crds.reconcile(desired, replace(inputs, crds_wanted=main.result(CrdsWanted)))
    others = [each.reconcile(desired, inputs) for each in (Gateways, PullSecrets)]
    stages = [
        combine([gateway_api.reconcile(desired, inputs), Outcome(then=later) if main.then else crds_now, main, *others])
    ]
    while stages[-1].then:
        stages.append(stages[-1].then)
    return stages


def record_digests(inputs: Inputs, settings: Settings) -> list[str]:
    """Every digest that the ones in our record Secret can be compared with."""
    releases, desired, asked = inputs.releases, inputs.desired(settings), ("", "")
    if releases.good and desired:
        with suppress(GatewrightError):
            record = read_record(inputs.live.get(desired.names.record_ref))
            asked = TargetChooser(desired, inputs, record).digests_on(releases.good)
    kept = [each for each in (releases.good, releases.deployed, releases.last) if each]
    return [*asked, *map(identity, kept), *(image_settings(settings, each.version) for each in kept)]
