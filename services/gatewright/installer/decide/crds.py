"""Istio's CRDs, decided one by one."""

from gatewright.installer.decide.actions import Plan, WriteCrd, key_of
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.facts import ChartFacts, Facts
from gatewright.model.conditions import CRDS_READY
from gatewright.model.kinds import CRD
from gatewright.model.names import OWN_PREFIX

VERSION_ANNOTATION = OWN_PREFIX + "istio-version"


def keep_crds(plan: Plan, facts: Facts, choices: Choices, chart: ChartFacts | None) -> tuple[str, ...]:
    """Plans the writes and `CRDsReady`. Returns the keys of the steps that Helm must wait for."""
    if chart is None:
        return ()
    labels = {choices.settings.ownership_key: "true"}
    annotations = {"helm.sh/resource-policy": "keep", VERSION_ANNOTATION: chart.version}
    missing = [CRD.ref(crd.name) for crd in chart.crds if crd.name not in facts.crds]
    for ref in missing:
        plan.add(WriteCrd(ref=ref, version=chart.version, labels=labels, annotations=annotations, why=f"created {ref}"))
    if missing or not all(facts.crds[crd.name].established for crd in chart.crds):
        plan.say(CRDS_READY, False, "NotReady", "not all CRDs are ready")
    else:
        plan.say(CRDS_READY, True, "ManagedByCIO", "CRDs installed by Gatewright")
    return tuple(map(key_of, missing))
