"""The test rig: real servers and the real program, seen from outside. `CONTRIBUTING.md` describes it."""

from gatewright.sandbox.api import Api, ApiError, Ref, ref
from tests.rig.audit import Audit, Call
from tests.rig.bus import Bus
from tests.rig.charts import VERSIONS
from tests.rig.cluster import Cluster
from tests.rig.mesh import Mesh, Service
from tests.rig.objects import (
    CONTROLLER_NAME,
    CRD,
    FINALIZER,
    GATEWAY_API,
    ISTIOD,
    NETWORK_POLICY,
    OPERAND_NAMESPACE,
    RELEASE,
    REVISION,
    class_ref,
    find_condition,
)
from tests.rig.waiting import TIMEOUT, stays, wait_for

__all__ = [
    "CONTROLLER_NAME",
    "CRD",
    "FINALIZER",
    "GATEWAY_API",
    "ISTIOD",
    "NETWORK_POLICY",
    "OPERAND_NAMESPACE",
    "RELEASE",
    "REVISION",
    "TIMEOUT",
    "VERSIONS",
    "Api",
    "ApiError",
    "Audit",
    "Bus",
    "Call",
    "Cluster",
    "Mesh",
    "Ref",
    "Service",
    "class_ref",
    "find_condition",
    "ref",
    "stays",
    "wait_for",
]
