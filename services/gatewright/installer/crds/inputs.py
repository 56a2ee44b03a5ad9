"""What the decision on the CRDs may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gatewright.installer.observed import Observed
from gatewright.installer.results import CrdsWanted
from gatewright.model.istio.release import CrdSummary
from gatewright.model.objects import Json, condition_of, dig, generation_of, uid_of
from gatewright.model.registry.kinds import CRD


@dataclass(frozen=True)
class LiveCrd:
    summary: CrdSummary
    metadata: Json
    stored_versions: tuple[str, ...] = ()
    established: bool = True

    @classmethod
    def of(cls, crd: Json, before: "LiveCrd | None") -> "LiveCrd":
        same_spec = before and (uid_of(before.stub), generation_of(before.stub)) == (uid_of(crd), generation_of(crd))
        return cls(
            summary=before.summary if before and same_spec else CrdSummary.of(crd),
            metadata={key: value for key, value in crd["metadata"].items() if key != "managedFields"},
            stored_versions=tuple(dig(crd, "status", "storedVersions", default=())),
            established=condition_of(crd, "Established").get("status") == "True",
        )

    @cached_property
    def stub(self) -> Json:
        """The object, with its metadata alone."""
        return CRD.ref(self.summary.name).stub(**self.metadata)


@dataclass(frozen=True, kw_only=True)
class Inputs(Observed):
    crds_wanted: CrdsWanted | None = None
    crds: Mapping[str, LiveCrd] = field(default_factory=dict)  # the wanted ones that exist
