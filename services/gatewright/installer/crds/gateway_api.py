"""The Gateway API's CRDs. They are one bundle, so either all of them are written or none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import assert_never

from gatewright.helm.store import StoreError
from gatewright.installer.cache import LiveCache
from gatewright.installer.charts import ChartSummary
from gatewright.installer.controller import COMMON_KINDS, Context, Controller
from gatewright.installer.crds.inputs import LiveCrd
from gatewright.installer.crds.owners import Owner, owner_of
from gatewright.installer.crds.states import DIGEST_ANNOTATION, KEEP
from gatewright.installer.desired import Desired
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, do, warn
from gatewright.installer.results import CRD_CREATED
from gatewright.installer.steps import WriteCrd, key_of
from gatewright.model.formats.gateway_api import BUNDLE_VERSION, CHANNEL, STANDARD
from gatewright.model.formats.olm import version_key
from gatewright.model.istio.release import CrdSummary
from gatewright.model.messages.snapshot import Delta
from gatewright.model.objects import annotations_of, is_deleting, name_of, resource_version_of
from gatewright.model.registry.kinds import CRD, GATEWAY, GATEWAY_CLASS, INSTALLATION

_STORE_RECHECK_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Inputs(Observed):
    bundle: ChartSummary | None = None  # the store's newest
    bundle_error: str = ""
    bundle_crds: Mapping[str, LiveCrd] = field(default_factory=dict)  # those of its CRDs that exist


@dataclass(frozen=True)
class NotOurs:
    """A provider or an admin brought them, or has changed one since."""


@dataclass(frozen=True)
class Unavailable:
    cause: str


@dataclass(frozen=True)
class Kept:
    """The CRDs are ours, but those in the store must not replace them."""

    cause: str


@dataclass(frozen=True)
class Behind:
    bundle: ChartSummary
    crds: list[CrdSummary]  # those that are missing or older; it may be none


def classify(desired: Desired, observed: Inputs) -> NotOurs | Unavailable | Kept | Behind:
    existing = [each for each in observed.objects(CRD) if name_of(each).endswith(f".{GATEWAY.group}")]
    ours = [each for each in existing if owner_of(each, set(), desired.names) is Owner.US]
    if existing and not ours:
        return NotOurs()
    if not (bundle := observed.bundle):
        lacking = "The chart store has no Gateway API. Run `gatewright charts pull-gateway-api`, or install its CRDs."
        return Unavailable(observed.bundle_error or ("" if existing else lacking))
    live = observed.bundle_crds
    if not all(_is_as_we_wrote_it(desired, each) for each in live.values()):
        return NotOurs()
    behind = [crd for crd in bundle.crds if crd.name not in live or _version(live[crd.name]) != bundle.version]
    wanted = version_key(bundle.version) or ()
    if newer := next((v for v in map(_version, live.values()) if (version_key(v) or wanted) > wanted), ""):
        missing = next((crd.name for crd in behind if crd.name not in live), "")
        return Kept(missing and f"{missing} is missing. The others are of {newer}, and the store's is older.")
    for crd in (each for each in behind if each.name in live):
        if dropped := sorted(set(live[crd.name].stored_versions) - set(crd.versions)):
            return Kept(
                f"Objects of {crd.name} may be stored as {', '.join(dropped)}, which Gateway API {bundle.version} "
                "drops. Migrate them, then remove that from its status.storedVersions."
            )
    return Behind(bundle, [crd for crd in behind if not (crd.name in live and is_deleting(live[crd.name].stub))])


def _version(live: LiveCrd) -> str:
    return annotations_of(live.stub).get(BUNDLE_VERSION, "")


def _is_as_we_wrote_it(desired: Desired, live: LiveCrd) -> bool:
    """Our label is not enough to tell, because `kubectl apply` of another bundle leaves it in place."""
    notes = annotations_of(live.stub)
    unchanged = notes.get(DIGEST_ANNOTATION) == live.summary.digest and notes.get(CHANNEL) == STANDARD
    return unchanged and bool(version_key(_version(live))) and owner_of(live.stub, set(), desired.names) is Owner.US


def reconcile(desired: Desired, observed: Inputs) -> Outcome:
    if not desired.manages_gateway_api:
        return NOTHING
    match state := classify(desired, observed):
        case NotOurs():
            return NOTHING
        case Unavailable(cause):
            again = Outcome(again_at=observed.now + _STORE_RECHECK_SECONDS)
            return warn("GatewayApiUnavailable", cause) + again if cause else NOTHING
        case Kept(cause):
            return warn("CRDNotUpdated", f"The Gateway API's CRDs are left as they are. {cause}") if cause else NOTHING
        case Behind(bundle, crds):
            return do(*(_write(desired, observed, bundle, crd, crds) for crd in crds))
    assert_never(state)


def _write(
    desired: Desired, observed: Inputs, bundle: ChartSummary, crd: CrdSummary, together: list[CrdSummary]
) -> WriteCrd:
    ref, live = CRD.ref(crd.name), observed.bundle_crds.get(crd.name)
    metadata = {"labels": {desired.names.ownership_key: "true"}, "annotations": KEEP | {DIGEST_ANNOTATION: crd.digest}}
    # The GatewayClass CRD is written last, so that whoever can create a class can create Gateways and routes too.
    others = (key_of(CRD.ref(each.name)) for each in together if each is not crd)
    return WriteCrd(
        ref=ref,
        version=bundle.version,
        of_gateway_api=True,
        metadata=metadata | ({"resourceVersion": resource_version_of(live.stub)} if live else {}),
        needs=tuple(others) if crd.name == GATEWAY_CLASS.crd_name else (),
        reason="CRDUpdated" if live else CRD_CREATED,
        why=f"updated {ref} to that of Gateway API {bundle.version}" if live else f"created {ref}",
    )


class GatewayApi(Controller[Inputs]):
    name = "Gateway API's CRDs"
    kinds = (*COMMON_KINDS, CRD)
    reconcile = staticmethod(reconcile)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cache = LiveCache(context.kube, [CRD], LiveCrd.of)

    def minds(self, delta: Delta) -> bool:
        return delta.kind == INSTALLATION.key or (delta.kind == CRD.key and delta.key[1].endswith(GATEWAY.group))

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Inputs:
        bare = Inputs(**vars(observed))
        if not desired.manages_gateway_api or isinstance(classify(desired, bare), NotOurs):
            return bare
        try:
            bundle = await self.context.charts.gateway_api()
        except StoreError as error:
            return replace(bare, bundle_error=str(error))
        found = await self.cache.read([CRD.ref(crd.name) for crd in bundle.crds] if bundle else (), observed.watched)
        return replace(bare, bundle=bundle, bundle_crds={ref.name: crd for ref, crd in found.items() if crd})

    @staticmethod
    def status(outcome: Outcome, failures: Mapping[str, Problem]) -> Outcome:
        """A failure is only a warning, because the CRDs that exist go on working."""
        return replace(outcome, warnings=(*outcome.warnings, *list(failures.values())[:1]))
