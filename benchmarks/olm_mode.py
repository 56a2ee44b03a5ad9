"""OLM mode's scenarios. The benchmark plays OLM's part."""

import contextlib
import time
from collections.abc import Iterator

from benchmarks.stage import OPERATORS_NAMESPACE, Stage
from benchmarks.turn import Turn
from benchmarks.watch import Watch
from gatewright.sandbox.api import Ref, ref
from tests.rig import NETWORK_POLICY, class_ref, crds

OLM = "operators.coreos.com/v1alpha1"
SUBSCRIPTION = Ref(OLM, "Subscription", OPERATORS_NAMESPACE, "servicemeshoperator3")
PLAN = Ref(OLM, "InstallPlan", OPERATORS_NAMESPACE, "install-bench")
ISTIO = Ref("sailoperator.io/v1", "Istio", None, "openshift-gateway")


@contextlib.contextmanager
def operator_crds(stage: Stage) -> Iterator[None]:
    """The Istio operator's CRDs, for as long as OLM mode is measured."""
    stage.install_crds("sail")
    stage.keep_additions()
    time.sleep(5)  # for this long, the API server holds each create of a new kind for 2 s
    yield
    stage.remove_crds(*(crd["metadata"]["name"] for crd in crds.load("sail")))


def subscribe_and_approve(turn: Turn) -> None:
    """Leaves the cluster as it found it, so that it can run again."""
    stage = turn.stage
    mark = stage.audit.mark()
    with Watch(stage, *SUBSCRIPTION) as watch:
        turn.record("subscribe.ms", watch.time(stage.make_class, bool, "the Subscription"))
    _offer_plan(turn)
    turn.record("subscribe.writes", len(turn.settle(mark)))

    mark = stage.audit.mark()
    with Watch(stage, *PLAN) as watch:
        milliseconds = watch.time(
            lambda: stage.set_status(*PLAN, {"phase": "RequiresApproval", "catalogSources": []}),
            lambda plan: plan["spec"]["approved"],
            "the plan to be approved",
        )
    turn.record("approve.ms", milliseconds)
    turn.record("approve.writes", len(turn.settle(mark)))

    stage.delete(*class_ref())
    stage.wait_gone(*class_ref())
    turn.settle()
    for leftover in (PLAN, SUBSCRIPTION, ISTIO, NETWORK_POLICY):
        stage.delete(*leftover)
    turn.settle()


def _offer_plan(turn: Turn) -> None:
    """A plan that OLM is still writing."""
    subscription = turn.stage.wait_exists(*SUBSCRIPTION)
    version = subscription["spec"]["startingCSV"]
    owner = {"apiVersion": OLM, "kind": "Subscription", "name": SUBSCRIPTION.name}
    owner["uid"] = subscription["metadata"]["uid"]
    plan = turn.stage.create(
        {
            "apiVersion": OLM,
            "kind": "InstallPlan",
            "metadata": {"namespace": PLAN.namespace, "name": PLAN.name, "ownerReferences": [owner]},
            "spec": {"approval": "Manual", "approved": False, "clusterServiceVersionNames": [version]},
        }
    )
    plan_ref = {"apiVersion": OLM, "kind": "InstallPlan", "namespace": PLAN.namespace, "name": PLAN.name}
    status = {
        "state": "UpgradePending",
        "currentCSV": version,
        "installPlanRef": {**plan_ref, "uid": plan["metadata"]["uid"]},
        "lastUpdated": plan["metadata"]["creationTimestamp"],
    }
    turn.stage.set_status(*ref(subscription), status)
